//! The weirline command line.
