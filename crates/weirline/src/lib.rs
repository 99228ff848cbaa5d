//! Runs data through small typed steps, and can say where each value came from.
