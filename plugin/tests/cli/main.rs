//! The plugin as users run it, on recordings in files. What needs a cluster is in the end-to-end tests.

mod advice;
mod advise;
mod browser;
mod budget;
mod causes;
mod completion;
mod export;
mod files;
mod fixture;
mod gate;
mod html;
mod incidents;
mod kernel_causes;
mod kernel_figures;
mod kernel_rows;
mod oom_kills;
mod report;
mod workload;
mod write;
