//! Folds the parts of a key that look variable: numbers, UUIDs, hashes, dates, addresses and tokens.

use super::vocabulary::look_up;

const DIGIT: u16 = 1;
const HEX_LETTER: u16 = 2;
const LETTER: u16 = 4;
const CAPITAL: u16 = 8;
const JOINER: u16 = 16;
const SEPARATOR: u16 = 32;
const AT: u16 = 64;
const CONTROL: u16 = 128;
const NOT_ASCII: u16 = 256;

/// From this length on, small letters and digits are an id.
const LONGEST_WORD: usize = 26;

const CLASSES: [u16; 256] = {
    let mut classes = [LETTER | NOT_ASCII; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => DIGIT,
            b'a'..=b'f' => HEX_LETTER,
            b'A'..=b'F' => HEX_LETTER | CAPITAL,
            b'G'..=b'Z' => LETTER | CAPITAL,
            b'-' | b'_' | b'.' | b'+' => JOINER,
            b':' | b'/' | b'|' | b'{' | b'}' | b'#' | b'=' | b',' | b';' | b' ' | b'?' | b'&' => SEPARATOR,
            b'[' | b']' | b'(' | b')' => SEPARATOR,
            b'@' => AT,
            0..=31 | 127 => CONTROL,
            _ => LETTER,
        };
        byte += 1;
    }
    classes
};

/// Separators divide a key into parts.
pub fn is_separator(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == SEPARATOR
}

/// Joiners divide a part into words.
pub fn is_joiner(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == JOINER
}

pub fn shape<'a>(key: &[u8], shape: &'a mut Vec<u8>) -> &'a [u8] {
    shape.clear();
    // Django starts every key with a version.
    let mut at = if let [b':', b'0'..=b'9', b':', ..] = key { 3 } else { 0 };
    // Plain words and separators are copied together.
    let mut copied = 0;
    while at < key.len() {
        let (start, mut classes) = (at, 0);
        while let Some(class) = key.get(at).map(|&byte| CLASSES[usize::from(byte)]).filter(|&it| it != SEPARATOR) {
            classes |= class;
            at += 1;
        }
        if !is_plain_word(at - start, classes) {
            shape.extend_from_slice(&key[copied..start]);
            push_part(&key[start..at], classes, shape);
            copied = at;
        }
        at += 1;
    }
    if copied < key.len() {
        shape.extend_from_slice(&key[copied..]);
    }
    shape
}

#[inline(always)]
fn is_plain_word(length: usize, classes: u16) -> bool {
    classes & !(LETTER | HEX_LETTER) == 0 && length < if classes == HEX_LETTER { 8 } else { LONGEST_WORD }
}

#[inline(always)]
fn push_part(part: &[u8], classes: u16, shape: &mut Vec<u8>) {
    if classes == DIGIT || classes & !(DIGIT | HEX_LETTER | CAPITAL) == 0 && part.len() >= 8 {
        shape.push(b'*');
    } else {
        push_other_part(part, classes, shape);
    }
}

fn push_other_part(part: &[u8], classes: u16, shape: &mut Vec<u8>) {
    if is_plain_word(part.len(), classes) {
        shape.extend_from_slice(part);
    } else if classes & CONTROL != 0 {
        push_binary(part, shape);
    } else if classes & AT != 0 && part.contains(&b'.') {
        shape.push(b'*');
        shape.extend_from_slice(known_end(part));
    } else if is_token(part) || classes & NOT_ASCII != 0 && str::from_utf8(part).is_err() {
        shape.push(b'*');
    } else {
        push_words(part, shape);
    }
}

/// The `.celery.pidbox` of `worker@host.celery.pidbox`. An e-mail address has no such end.
fn known_end(address: &[u8]) -> &[u8] {
    let is_known = |word: &&[u8]| word.len() >= 6 && str::from_utf8(word).ok().and_then(look_up).is_some();
    let words: Vec<_> = address.rsplit(|&byte| byte == b'.').take_while(is_known).collect();
    let length = words.iter().map(|word| 1 + word.len()).sum::<usize>();
    if words.len() >= 2 { &address[address.len() - length..] } else { &[] }
}

/// Keeps a name before the first control byte, as Celery has it before a queue's priority.
#[cold]
fn push_binary(part: &[u8], shape: &mut Vec<u8>) {
    let name = &part[..part.iter().take_while(|byte| byte.is_ascii_graphic()).count()];
    let is_word = |end: Option<&[u8; 4]>| end.is_some_and(|end| end.iter().all(u8::is_ascii_lowercase));
    if (is_word(name.first_chunk()) || is_word(name.last_chunk())) && part[name.len()].is_ascii_control() {
        push_part(name, classes(name), shape);
    }
    if shape.last() != Some(&b'*') {
        shape.push(b'*');
    }
}

fn push_words(mut part: &[u8], shape: &mut Vec<u8>) {
    let start = shape.len();
    loop {
        let is_uuid = starts_with_uuid(part);
        let (word, rest) = part.split_at(if is_uuid {
            36
        } else {
            part.iter().position(|&byte| is_joiner(byte)).unwrap_or(part.len())
        });
        match if is_uuid { Some(0) } else { fixed_start(word) } {
            None => shape.extend_from_slice(word),
            // A date or an address is one variable, not three or four.
            Some(0) if matches!(shape[start..], [.., b'*', joiner] if joiner != b'_') => drop(shape.pop()),
            Some(length) => shape.extend(word[..length].iter().chain(b"*")),
        }
        let Some((&joiner, rest)) = rest.split_first() else { return };
        shape.push(joiner);
        part = rest;
    }
}

pub fn starts_with_uuid(part: &[u8]) -> bool {
    part.len() >= 36 && [8, 13, 18, 23].iter().all(|&at| part[at] == b'-') && classes(&part[..36]) & LETTER == 0
}

/// How much of a word is fixed, if its end varies.
fn fixed_start(word: &[u8]) -> Option<usize> {
    if word.len() < 4 && !word.first()?.is_ascii_digit() {
        return None;
    }
    let classes = classes(word);
    let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
    let stem = word.len() - word.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let is_hash = word.len() >= 8 && classes & LETTER == 0;
    let is_number = word.first()?.is_ascii_digit() && 2 * digits > word.len();
    let is_random = word.len() >= 10 && word.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).count() >= 5;
    let is_long = word.len() >= LONGEST_WORD && classes & CAPITAL == 0 && word.is_ascii();
    if is_hash || is_number || is_random || is_long { Some(0) } else { (word.len() - stem >= 4).then_some(stem) }
}

/// Base64 and its kin change between digits, capitals and small letters far more often than words do.
fn is_token(part: &[u8]) -> bool {
    let kind = |byte: &u8| CLASSES[usize::from(*byte)] & (DIGIT | CAPITAL);
    let is_mixed = || part.iter().any(u8::is_ascii_lowercase) && part.iter().any(u8::is_ascii_uppercase);
    part.len() >= 20 && is_mixed() && 5 * part.chunk_by(|a, b| kind(a) == kind(b)).count() >= 2 * part.len()
}

fn classes(bytes: &[u8]) -> u16 {
    bytes.iter().fold(0, |classes, &byte| classes | CLASSES[usize::from(byte)])
}
