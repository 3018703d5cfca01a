//! The words that options take for the library's enums.

use crate::analysis::detect::Severity;
use crate::analysis::summary::Ranking;
use crate::output::Format;
use clap::ValueEnum;
use clap::builder::PossibleValue;

macro_rules! choices {
    ($choice:ident { $($variant:ident = $word:literal $(| $alias:literal)?,)* }) => {
        impl ValueEnum for $choice {
            fn value_variants<'a>() -> &'a [Self] {
                &[$($choice::$variant),*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self { $($choice::$variant => PossibleValue::new($word)$(.alias($alias))?,)* })
            }
        }
    };
}

choices!(Severity { Notice = "notice" | "info", Warning = "warning", Critical = "critical", });
choices!(Ranking { Commands = "commands", Bytes = "bytes", Time = "time", Cost = "cost", Misses = "misses", Errors = "errors", });
choices!(Format { Text = "text", Json = "json", Csv = "csv", Markdown = "markdown" | "md", Html = "html", });
