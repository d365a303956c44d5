//! The plugin as users run it, on recordings in files. What needs a cluster is in the end-to-end tests.

mod advice;
mod budget;
mod completion;
mod export;
mod files;
mod fixture;
mod html;
mod report;
mod workload;
