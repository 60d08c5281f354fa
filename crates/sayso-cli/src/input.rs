//! Streams the JSON values of a file: one a line, in an array, or each over several lines.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sayso::{Call, CallError};
use sayso_effects::{MAX_CALL_BYTES, parse_strict};
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

const NOT_UTF8: &str = "the text is not UTF-8";

/// One value of a file, or why it cannot be read.
pub struct Entry {
    /// The line on which it, or its fault, lies.
    pub line: usize,
    pub value: Result<Value, String>,
}

/// A file, or standard input for `-`.
pub struct Input {
    pub name: String,
    /// Its size, if it is a plain file.
    pub bytes: Option<u64>,
    pub reader: Box<dyn Read + Send>,
}

impl Input {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self { name: "stdin".into(), bytes: None, reader: Box::new(io::stdin()) });
        }
        let name = path.display().to_string();
        let file = File::open(path).context(name.clone())?;
        let bytes = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        Ok(Self { name, bytes, reader: Box::new(file) })
    }

    fn text(self) -> impl BufRead {
        BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.reader))
    }

    /// The whole input as one JSON value.
    pub fn value(self) -> anyhow::Result<Value> {
        let (name, mut bytes) = (self.name.clone(), Vec::new());
        self.text().take(MAX_CALL_BYTES as u64 + 1).read_to_end(&mut bytes).context(name.clone())?;
        anyhow::ensure!(!bytes.trim_ascii().is_empty(), "{name}: it is empty, where JSON was expected");
        let Entry { line, value } = entry(1, bytes);
        value.map_err(|cause| anyhow!("{name}:{line}: {cause}"))
    }

    /// The whole input as one call.
    pub fn call(self) -> anyhow::Result<Call> {
        let name = self.name.clone();
        Call::from_json(&self.value()?.to_string()).context(name)
    }

    /// Gives each value to `take`, until that breaks. A bad line spoils only itself.
    pub fn entries(self, mut take: impl FnMut(Entry) -> ControlFlow<()>) -> anyhow::Result<()> {
        let name = self.name.clone();
        let mut text = self.text();
        let mut is_first = true;
        for number in 1.. {
            let mut line = Vec::new();
            if text.by_ref().take(MAX_CALL_BYTES as u64 + 2).read_until(b'\n', &mut line).context(name.clone())? == 0 {
                break;
            }
            let own = line.trim_ascii();
            if own.is_empty() {
                continue;
            }
            let opens_array = own
                .strip_prefix(b"[")
                .is_some_and(|rest| matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b']')));
            if std::mem::take(&mut is_first) && (opens_array || own == b"{") {
                spread_entries(line.chain(text), number, opens_array, &mut take);
                break;
            }
            let is_cut = !line.ends_with(b"\n") && line.len() > MAX_CALL_BYTES;
            line.truncate(if is_cut { line.len() } else { line.trim_ascii_end().len() });
            if take(entry(number, line)).is_break() {
                break;
            }
            if is_cut {
                text.skip_until(b'\n').context(name.clone())?;
            }
        }
        Ok(())
    }
}

fn entry(first_line: usize, bytes: Vec<u8>) -> Entry {
    let failed = |line, cause: String| Entry { line, value: Err(cause) };
    if bytes.len() > MAX_CALL_BYTES {
        return failed(first_line, CallError::TooLarge.to_string());
    }
    let Ok(text) = String::from_utf8(bytes) else { return failed(first_line, NOT_UTF8.into()) };
    match parse_strict(&text) {
        Ok(value) => Entry { line: first_line, value: Ok(value) },
        Err(error @ CallError::Json { line, .. }) => failed(first_line + line.saturating_sub(1), error.to_string()),
        Err(error) => failed(first_line, error.to_string()),
    }
}

/// Values that are not one a line. Broken JSON ends them, as nothing tells where the next one starts.
fn spread_entries(text: impl Read, first_line: usize, is_array: bool, take: &mut impl FnMut(Entry) -> ControlFlow<()>) {
    let (line, bytes) = (Cell::new(first_line), Cell::new(0));
    let mut give = |value: Box<RawValue>| {
        bytes.set(0);
        take(entry(line.get().saturating_sub(value.get().matches('\n').count()), value.get().into()))
    };
    let mut reader = serde_json::Deserializer::from_reader(Metered { text, line: &line, bytes: &bytes });
    let result = if is_array {
        reader.deserialize_seq(Items(give)).and_then(|()| reader.end())
    } else {
        reader.into_iter().try_for_each(|value| {
            if give(value?).is_break() { Err(serde::de::Error::custom("stopped")) } else { Ok(()) }
        })
    };
    if let Err(error) = result {
        let message = error.to_string().replace(&format!(" at line {} column {}", error.line(), error.column()), "");
        let cause = if error.is_io() { message } else { format!("broken JSON: {message}") };
        let _ = take(Entry { line: line.get(), value: Err(format!("{cause}; nothing after this was read")) });
    }
}

/// Counts lines, and refuses a value that is past the limit before it fills the memory.
struct Metered<'a, R> {
    text: R,
    line: &'a Cell<usize>,
    bytes: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        self.line.update(|line| line + buffer.iter().take(count).filter(|byte| **byte == b'\n').count());
        self.bytes.update(|bytes| bytes + count);
        if self.bytes.get() > MAX_CALL_BYTES + 1024 { Err(io::Error::other(CallError::TooLarge)) } else { Ok(count) }
    }
}

struct Items<F>(F);

impl<'de, F: FnMut(Box<RawValue>) -> ControlFlow<()>> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element()?.is_some_and(|item| (self.0)(item).is_continue()) {}
        Ok(())
    }
}
