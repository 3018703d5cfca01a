//! Reports and diffs as web pages.

mod page;

pub(crate) use page::{diff_page, report_page};
