//! The attributes that turn functions into Weirline components.
