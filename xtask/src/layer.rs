//! A tar archive whose bytes depend only on what is put in it: no times, no owners of this machine.

use std::io;

use tar::{Builder, EntryType, Header};

pub const ROOT: u64 = 0;

pub struct Layer(Builder<Vec<u8>>);

impl Layer {
    pub fn new() -> Self {
        Self(Builder::new(Vec::new()))
    }

    pub fn folder(&mut self, path: &str, owner: u64) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Directory, 0o755, owner, 0), path, io::empty())
    }

    pub fn file(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, 0o644, ROOT, content.len()), path, content)
    }

    pub fn program(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, 0o755, ROOT, content.len()), path, content)
    }

    pub fn symlink(&mut self, path: &str, target: &str) -> io::Result<()> {
        self.0.append_link(&mut header(EntryType::Symlink, 0o777, ROOT, 0), path, target)
    }

    pub fn into_tar(self) -> io::Result<Vec<u8>> {
        self.0.into_inner()
    }
}

fn header(kind: EntryType, mode: u32, owner: u64, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(owner);
    header.set_gid(owner);
    header.set_mtime(0);
    header.set_size(size as u64);
    header
}
