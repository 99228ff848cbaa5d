//! Documents, stages, inputs, outputs and the pipeline file of Weirline.

pub mod run;
