//! The report for a spreadsheet.

use super::report::Report;
use crate::cli::output::harmless;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn render(report: &Report, shows_kinds: bool) -> String {
    let mut text = String::from("site,federation,group,period,resource,hours\n");
    for row in &report.rows {
        let [site, federation, group] =
            [&row.site, &row.federation, &row.group].map(|name| field(name));
        let mut figures = row.bill.figures();
        if shows_kinds {
            figures.extend(row.bill.usage.hours_by_kind());
        }
        for (resource, hours) in figures {
            text += &format!(
                "{site},{federation},{group},{},{},{hours}\n",
                row.period,
                field(&resource)
            );
        }
    }
    text
}

/// Quotes alone do not stop a spreadsheet from running or converting a field. A leading apostrophe does.
fn field(name: &str) -> String {
    let mut text = harmless(name);
    if is_formula(&text) || is_value(&text.to_lowercase()) {
        text.insert(0, '\'');
    }
    // In much of Europe a spreadsheet splits lines at semicolons, and then takes no notice of the quotes.
    let text = text.replace(';', ",");
    if text.contains([',', '"']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@', '\''])
}

/// Whether it would become a number, a date, a time or a truth value, as `007`, `1e5`, `mar-1` and `true` do.
fn is_value(text: &str) -> bool {
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    let is_ip_address = text.matches('.').count() >= 3;
    let is_month =
        |word: &str| word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(word));
    let mut words = text.split(|c: char| !c.is_alphabetic());
    let is_date =
        !is_ip_address && words.all(|word| ["", "am", "pm"].contains(&word) || is_month(word));
    ["true", "false"].contains(&text) || (has_digit && (is_date || text.parse::<f64>().is_ok()))
}

#[cfg(test)]
mod tests {
    use super::field;

    #[test]
    fn only_names_that_a_spreadsheet_would_change_are_marked_as_text() {
        for name in [
            "=1+1",
            " @SUM(A1)",
            "-x",
            "007",
            "1e5",
            "2027-01",
            "mar-1",
            "sept2",
            "3pm",
            "true",
        ] {
            assert_eq!(field(name), format!("'{name}"));
        }
        for name in [
            "atlas",
            "g1",
            "3dgenome",
            "march",
            "nan",
            "10.0.0.1:6443",
            "nvidia.com/gpu",
            "Zürich",
        ] {
            assert_eq!(field(name), name);
        }
        assert_eq!(
            [field("a,\"b\"\n"), field("a;=1")],
            [r#""a,""b""\n""#, r#""a,=1""#]
        );
    }
}
