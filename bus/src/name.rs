//! What a topic may be called. The same check runs at compile time for types and at run time for names.

/// The longest topic name or pattern, in bytes.
pub const MAX_BYTES: usize = 255;

/// What is wrong with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flaw {
    /// Nothing stands before, after or between dots.
    EmptySegment,
    /// It holds white space or a control character.
    WhiteSpace,
    /// It holds a `*` where none may stand.
    Wildcard,
    /// It is longer than [`MAX_BYTES`].
    TooLong,
}

impl Flaw {
    const fn advice(self) -> &'static str {
        match self {
            Self::EmptySegment => "a topic name has an empty segment; write it like `Combat.Kill`",
            Self::WhiteSpace => "a topic name holds white space or a control character; write it like `Combat.Kill`",
            Self::Wildcard => "`*` is only for listening, alone or as the last segment, like `Combat.*`",
            Self::TooLong => "a topic name is longer than 255 bytes; move the detail into the payload",
        }
    }
}

/// A name or pattern that the Bus refuses.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} is refused: {}", flaw.advice())]
pub struct NameError {
    /// The name, cut to [`MAX_BYTES`].
    pub name: String,
    /// What is wrong with it.
    pub flaw: Flaw,
}

impl NameError {
    fn new(name: &str, flaw: Flaw) -> Self {
        Self { name: shortened(name).to_owned(), flaw }
    }
}

/// Cuts text that claims to be a name to [`MAX_BYTES`], so that it is safe to keep or report.
pub fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_BYTES)]
}

/// Checks the name of one topic.
pub fn check(name: &str) -> Result<(), NameError> {
    match flaw(name) {
        Some(flaw) => Err(NameError::new(name, flaw)),
        None => Ok(()),
    }
}

/// Checks a name in a constant, where a bad one is a compile error.
#[track_caller]
pub const fn assert_valid(name: &str) {
    if let Some(flaw) = flaw(name) {
        panic!("{}", flaw.advice());
    }
}

/// Checks a pattern and drops its `*`: `Combat.*` gives `Combat.`, `*` gives nothing, and an exact name stays.
pub fn stem(pattern: &str) -> Result<&str, NameError> {
    if pattern == "*" {
        return Ok("");
    }
    match flaw(pattern.strip_suffix(".*").unwrap_or(pattern)) {
        Some(flaw) => Err(NameError::new(pattern, flaw)),
        None => Ok(pattern.strip_suffix('*').unwrap_or(pattern)),
    }
}

pub(crate) fn is_family(stem: &str) -> bool {
    stem.is_empty() || stem.ends_with('.')
}

/// The stems of every family that hears `name`, widest first.
pub fn families(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    let dots = name.bytes().enumerate().filter(|&(_, byte)| byte == b'.');
    std::iter::once("").chain(dots.map(|(dot, _)| &name[..=dot]))
}

/// A set of names and families.
#[derive(Debug, Default)]
pub struct Patterns(foldhash::HashSet<String>);

impl Patterns {
    /// Adds a name, a family such as `Combat.*`, or `*`.
    pub fn insert(&mut self, pattern: &str) -> Result<(), NameError> {
        self.0.insert(stem(pattern)?.to_owned());
        Ok(())
    }

    /// Whether any of them covers `name`.
    pub fn matches(&self, name: &str) -> bool {
        !self.0.is_empty() && families(name).chain([name]).any(|stem| self.0.contains(stem))
    }
}

const fn flaw(name: &str) -> Option<Flaw> {
    let bytes = name.as_bytes();
    if bytes.len() > MAX_BYTES {
        return Some(Flaw::TooLong);
    }
    let mut at = 0;
    let mut segment_start = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'.' if at == segment_start => return Some(Flaw::EmptySegment),
            b'.' => segment_start = at + 1,
            b'*' => return Some(Flaw::Wildcard),
            ..=b' ' | 0x7f => return Some(Flaw::WhiteSpace),
            0xc2..=0xef if is_blank(bytes, at) => return Some(Flaw::WhiteSpace),
            _ => {}
        }
        at += 1;
    }
    if at == segment_start { Some(Flaw::EmptySegment) } else { None }
}

/// Decodes the two- or three-byte character at `at`, since `chars` cannot run in a constant.
const fn is_blank(bytes: &[u8], at: usize) -> bool {
    let lead = bytes[at] as u32;
    let second = bytes[at + 1] as u32 & 0x3f;
    let code = match lead {
        ..0xe0 => (lead & 0x1f) << 6 | second,
        _ => (lead & 0x0f) << 12 | second << 6 | bytes[at + 2] as u32 & 0x3f,
    };
    // The controls above ASCII, the zero-width space and the byte-order mark are as invisible as white space.
    matches!(code, ..0xa0 | 0x200b | 0xfeff) || matches!(char::from_u32(code), Some(c) if c.is_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_invisible_characters_count_as_white_space() {
        for c in char::MIN..='\u{1ffff}' {
            let invisible = c.is_whitespace() || c.is_control() || matches!(c, '\u{200b}' | '\u{feff}');
            assert_eq!(flaw(&format!("a{c}b")) == Some(Flaw::WhiteSpace), invisible, "{c:?}");
        }
    }

    #[test]
    fn a_name_may_fill_the_limit_but_not_pass_it() {
        assert_eq!(check(&"a".repeat(MAX_BYTES)), Ok(()));
        assert_eq!(check(&"é".repeat(128)).unwrap_err().flaw, Flaw::TooLong);
    }
}
