//! Cobertura XML, as percentages. The root element has the totals.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::TestReport;

pub fn parse(text: &str) -> Result<TestReport, String> {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(root) => {
                let report = totals(&root)?;
                reader
                    .read_to_end(root.name())
                    .map_err(|error| error.to_string())?;
                return Ok(report);
            }
            Event::Empty(root) => return totals(&root),
            Event::Eof => return Err("it has no <coverage> element".into()),
            _ => {}
        }
    }
}

fn totals(root: &BytesStart) -> Result<TestReport, String> {
    let number = |key: &str| {
        let value = root.try_get_attribute(key).ok()??.value.parse::<f64>().ok();
        value.filter(|value| (0.0..1e30).contains(value))
    };
    if root.local_name().as_ref() != "coverage" || number("line-rate").is_none() {
        return Err("it is XML, but not Cobertura's".into());
    }
    let mut report = TestReport::default();
    for (name, rate) in [("lines", "line-rate"), ("branches", "branch-rate")] {
        // The rates are rounded, and a tool that measured no branches gives them a rate of zero.
        match (
            number(&format!("{name}-covered")),
            number(&format!("{name}-valid")),
            number(rate),
        ) {
            (Some(covered), Some(valid), _) => report.add_percentage(name, covered, valid),
            (.., Some(rate)) => report.add_percentage(name, rate, 1.0),
            _ => {}
        }
    }
    Ok(report)
}
