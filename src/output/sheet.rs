//! A table of text, and how it fits a terminal.

use crate::printable::visible;
use std::borrow::Cow;
use std::collections::HashMap;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: usize = 2;
/// The first column of names, and any other, shrinks to this before columns are dropped.
const NARROWEST_NAME: usize = 24;
const NARROWEST_ASIDE: usize = 20;
/// Names that would look alike start so many characters before they differ.
const LEAD: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    /// Text from the wire. It can be shortened, and is code in Markdown.
    Name,
    Left,
    Right,
}

pub struct Column {
    pub heading: String,
    pub align: Align,
    pub cells: Vec<String>,
}

/// The first column's heading is the title. The last columns matter least.
pub struct Sheet {
    pub columns: Vec<Column>,
    /// Says what was cut off.
    pub footer: Option<String>,
}

/// Builds a sheet one column at a time.
pub struct SheetOf<'a, Row> {
    rows: Vec<&'a Row>,
    columns: Vec<Column>,
}

impl<'a, Row> SheetOf<'a, Row> {
    pub fn new(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        SheetOf { rows: rows.into_iter().collect(), columns: Vec::new() }
    }

    /// A column with nothing to say in any row is left out.
    fn column(mut self, heading: &str, align: Align, cell: impl Fn(&'a Row) -> Option<String>) -> Self {
        let cells: Vec<_> = self.rows.iter().map(|row| cell(row)).collect();
        if cells.iter().flatten().any(|cell| !cell.is_empty()) {
            let blank = if align == Align::Right { "-" } else { "" };
            let cells =
                cells.into_iter().map(|cell| cell.map_or(blank.into(), |cell| visible(&cell).into_owned())).collect();
            self.columns.push(Column { heading: heading.into(), align, cells });
        }
        self
    }

    pub fn name<Cell: Into<Option<String>>>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, Align::Name, |row| {
            cell(row).into().map(|name| if name.is_empty() { "\"\"".into() } else { name })
        })
    }

    pub fn word<Cell: Into<Option<String>>>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, Align::Left, |row| cell(row).into())
    }

    pub fn number<Cell: Into<Option<String>>>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, Align::Right, |row| cell(row).into())
    }

    pub fn done(self) -> Option<Sheet> {
        (!self.columns.is_empty()).then_some(Sheet { columns: self.columns, footer: None })
    }
}

impl Column {
    /// The heading and the cells.
    fn fitted(&self, width: usize) -> Vec<Cow<'_, str>> {
        let mut texts: Vec<_> = [&self.heading].into_iter().chain(&self.cells).map(|it| shorten(it, width)).collect();
        let mut first_rows = HashMap::new();
        for (row, name) in self.cells.iter().enumerate().filter(|(_, name)| name.width() > width) {
            let twin = *first_rows.entry(shorten(name, width)).or_insert(row);
            let shared = name.chars().zip(self.cells[twin].chars()).take_while(|(a, b)| a == b).count();
            for row in [twin, row].into_iter().filter(|_| *name != self.cells[twin]) {
                let rest: String = self.cells[row].chars().skip(shared.saturating_sub(LEAD)).collect();
                texts[1 + row] = shorten(&format!("…{rest}"), width).into_owned().into();
            }
        }
        texts
    }
}

impl Sheet {
    pub fn rows(&self) -> usize {
        self.columns[0].cells.len()
    }

    /// The heading and then each row, no wider than `width`.
    pub fn lines(&self, width: usize) -> impl Iterator<Item = String> {
        let widths = self.widths(width);
        let columns: Vec<_> =
            self.columns.iter().zip(widths).map(|(column, width)| (column, column.fitted(width), width)).collect();
        let line = move |line: usize| {
            let cells = columns.iter().map(|&(column, ref cells, width)| {
                let text = &cells[line];
                let padding = " ".repeat(width.saturating_sub(text.width()));
                if column.align == Align::Right { padding + text } else { text.to_string() + &padding }
            });
            cells.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
        };
        (0..=self.rows()).map(line).chain(self.footer.clone())
    }

    fn widths(&self, available: usize) -> Vec<usize> {
        let natural =
            |column: &Column| column.cells.iter().chain([&column.heading]).map(|cell| cell.width()).max().unwrap_or(0);
        let wanted: Vec<_> = self.columns.iter().map(natural).collect();
        let least = |index: usize| match self.columns[index].align {
            Align::Name if index == 0 => wanted[0].min(NARROWEST_NAME.max(available * 3 / 10)),
            Align::Name => wanted[index].min(NARROWEST_ASIDE),
            _ => wanted[index],
        };
        let mut widths: Vec<_> = (0..wanted.len()).map(least).collect();
        let total = |widths: &[usize]| widths.iter().sum::<usize>() + GAP * (widths.len() - 1);
        while total(&widths) > available && widths.len() > 2 {
            widths.pop();
        }
        for index in 0..widths.len() {
            widths[index] = wanted[index].min(widths[index] + available.saturating_sub(total(&widths)));
        }
        widths
    }
}

/// Cuts the middle out, because keys differ at both ends.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let take = |characters: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        characters
            .take_while(|character| room.checked_sub(character.width().unwrap_or(0)).map(|left| room = left).is_some())
            .collect()
    };
    let (start, end) = (take(&mut text.chars(), width / 2), take(&mut text.chars().rev(), width.saturating_sub(1) / 2));
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}

/// Breaks prose into lines, at spaces but not between a number and its unit.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    const UNITS: [&str; 10] = ["µs", "ms", "s", "min", "h", "B", "kB", "MB", "GB", "UTC"];
    let is_unit =
        |word: &str| UNITS.contains(&word.split(|it: char| it.is_ascii_punctuation()).next().unwrap_or_default());
    let text = visible(text);
    let mut lines = Vec::<String>::new();
    for words in text.split(' ').collect::<Vec<_>>().chunk_by(|_, next| is_unit(next)).map(|words| words.join(" ")) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + words.width() <= width => *line = format!("{line} {words}"),
            _ => lines.push(words),
        }
    }
    lines
}

/// How text is laid out. It always has colour codes, which the stream that takes it may strip.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub width: usize,
    /// Shorten the tables to fit about two screens, and leave out those that add nothing.
    pub brief: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Layout { width: 100, brief: true }
    }
}

/// The footer of a table that is cut.
pub fn more(rows: usize, is_least: bool) -> Option<String> {
    let least = if is_least { "at least " } else { "" };
    (rows > 0).then(|| format!("… and {least}{} more", crate::units::count(rows as u64)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_align_and_long_names_shrink() {
        let rows = ["사용자:42:피드".to_owned(), "a".into(), "k".repeat(200), "\u{202e}x".into()];
        let sheet =
            SheetOf::new(&rows).name("KEY", String::clone).number("bytes", |row| row.len().to_string()).done().unwrap();
        let lines: Vec<_> = sheet.lines(40).collect();
        assert!(lines.iter().all(|line| line.width() == 40), "{lines:#?}");
        assert!(lines[3].contains("k…k") && lines[4].starts_with(r"\xe2\x80\xaex"));
    }

    #[test]
    fn names_that_differ_only_in_the_middle_still_differ() {
        let rows = ["header", "page"].map(|part| format!("views.decorators.cache.cache_{part}.en-us.America/Chicago"));
        let lines: Vec<_> = SheetOf::new(&rows).name("KEY", String::clone).done().unwrap().lines(24).collect();
        assert!(lines[1].starts_with("…cache_head") && lines[2].starts_with("…cache_page"), "{lines:#?}");
    }
}
