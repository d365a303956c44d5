//! One file of a recording, on its way from where it was fetched to the parser.

use std::io::Read;

use anyhow::Result;

pub struct File<'a> {
    /// Its name in a recording's folder.
    pub name: &'a str,
    /// How a message refers to it.
    pub label: String,
    pub content: &'a mut dyn Read,
}

pub type VisitFile<'a> = &'a mut dyn FnMut(File<'_>) -> Result<()>;
