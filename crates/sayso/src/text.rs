//! Reads the files that people edit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Error;

pub(crate) const MAX_BYTES: usize = 1 << 20;

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let read = || {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
        let mut bytes = Vec::new();
        if decoded.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
            return Err(io::Error::other("the file is past the limit of 1 MiB"));
        }
        String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            io::Error::other(format!("line {line} is not UTF-8: save the file as UTF-8"))
        })
    };
    read().map_err(Error::file(path))
}

pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}
