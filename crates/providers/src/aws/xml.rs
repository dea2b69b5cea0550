//! Reads S3's XML replies without building a tree.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::ControlFlow;

use quick_xml::Reader;
use quick_xml::events::Event;
use sealift_core::{Error, ErrorKind, Result};

pub(super) const NAMESPACE: &str = "http://s3.amazonaws.com/doc/2006-03-01/";

/// An element that has just ended.
pub(super) struct Element<'a> {
    pub name: &'a str,
    /// 1 for a child of the root.
    pub depth: usize,
    /// Its text as written; empty if it has children.
    pub raw: &'a str,
}

impl<'a> Element<'a> {
    pub fn text(&self) -> Result<Cow<'a, str>> {
        match self.raw.strip_prefix("<![CDATA[").and_then(|rest| rest.strip_suffix("]]>")) {
            Some(literal) => Ok(literal.into()),
            None => quick_xml::escape::unescape(self.raw).map_err(|_| malformed()),
        }
    }
}

/// Visits every element below `root` as it ends. Unless `visit` breaks off, the document must be
/// whole.
pub(super) fn walk(
    document: &[u8],
    root: &str,
    mut visit: impl FnMut(Element<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let document = str::from_utf8(document).map_err(|_| malformed())?;
    let document = document.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0;
    let mut text_start = None;
    loop {
        let before = reader.buffer_position() as usize;
        match reader.read_event().map_err(|_| malformed())? {
            Event::Start(tag) if depth == 0 && tag.local_name().as_ref() != root => {
                return Err(unexpected(root));
            }
            Event::Start(_) => {
                depth += 1;
                text_start = Some(reader.buffer_position() as usize);
            }
            Event::End(_) if depth <= 1 => return Ok(()),
            Event::End(tag) => {
                depth -= 1;
                let raw = text_start.take().and_then(|start| document.get(start..before));
                let name = tag.local_name();
                let element = Element { name: name.as_ref(), depth, raw: raw.unwrap_or_default() };
                if visit(element)?.is_break() {
                    return Ok(());
                }
            }
            Event::Eof => return Err(malformed()),
            _ => {}
        }
    }
}

/// The text of each child of `root`.
pub(super) fn fields(document: &[u8], root: &str) -> Result<HashMap<String, String>> {
    let mut fields = HashMap::new();
    walk(document, root, |element| {
        if element.depth == 1 {
            fields.insert(element.name.to_owned(), element.text()?.into_owned());
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(fields)
}

pub(super) fn has_root(document: &[u8], root: &str) -> bool {
    walk(document, root, |_| Ok(ControlFlow::Break(()))).is_ok()
}

pub(super) fn malformed() -> Error {
    ErrorKind::Transient.because("the store's reply is cut off or is not valid XML")
}

fn unexpected(root: &str) -> Error {
    ErrorKind::Other.because(format!(
        "the reply is not a {root}; check that the endpoint is the store's S3 API, \
         not its console, and has no bucket in it"
    ))
}
