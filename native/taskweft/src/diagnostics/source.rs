//! The texts that a domain is made from.

use super::{Diagnostic, Finding, Place};

/// One text that a domain is made from.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub file: Option<&'a str>,
    pub bytes: &'a [u8],
}

impl<'a> Source<'a> {
    pub fn unnamed(bytes: &'a [u8]) -> Self {
        Self { file: None, bytes }
    }

    /// The text, less a byte order mark.
    pub(crate) fn text(self) -> Result<&'a str, Box<Diagnostic>> {
        let bytes = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.bytes);
        str::from_utf8(bytes).map_err(|error| {
            let valid = str::from_utf8(&bytes[..error.valid_up_to()]).unwrap_or_default();
            let finding = Finding::error(Place::NOWHERE, "the text is not UTF-8")
                .help("save the file as UTF-8".to_owned());
            Diagnostic::new(finding).located(self.file, valid, valid.len()..valid.len()).into()
        })
    }
}

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// Merged left to right.
    pub documents: &'a [Source<'a>],
    /// The files that those import, as far as the caller has read them.
    pub imported: &'a [Source<'a>],
}

impl<'a> Sources<'a> {
    pub fn of(documents: &'a [Source<'a>]) -> Self {
        Self { documents, imported: &[] }
    }

    pub(crate) fn all(self) -> impl Iterator<Item = Source<'a>> {
        self.documents.iter().chain(self.imported).copied()
    }
}
