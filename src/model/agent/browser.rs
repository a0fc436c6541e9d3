//! Which calls to Playwright's MCP server need the operator's approval.

use serde_json::Value;

use crate::model::base::text::is_among;

/// The name under which an agent gets that server.
pub const SERVER: &str = "browser";

/// These look at a page, or change it without sending anything.
const HARMLESS: &str = "close resize console_messages emulate_media find fill_form navigate_back \
    network_requests network_request take_screenshot snapshot hover select_option wait_for";
/// Any other key could submit a form or press a button.
const HARMLESS_KEYS: &str = "Tab Shift+Tab Escape Backspace Delete Home End PageUp PageDown \
    ArrowUp ArrowDown ArrowLeft ArrowRight";

/// Run on the element to be clicked. Only a link or a field is known not to be a button.
pub const IS_A_LINK_OR_FIELD: &str = "element => element.matches('a[href]:not([href^=\"#\"], \
    [href^=\"javascript:\" i], [role=button], [data-method], [data-turbo-method]), \
    input:not([type=submit], [type=image], [type=button], [type=file]), textarea, select, \
    summary, [role=tab]') && (element.href || true)";

#[derive(Debug, PartialEq)]
pub enum Verdict<'a> {
    Allow,
    /// With what the call would do.
    Ask(&'static str),
    /// It depends on where this address leads.
    Visit(&'a str),
    /// It depends on the element.
    Click,
}

pub fn judge<'a>(tool: &str, arguments: &'a Value) -> Verdict<'a> {
    let text = |key: &str| arguments[key].as_str().unwrap_or_default();
    match tool.strip_prefix("browser_").unwrap_or_default() {
        "evaluate" | "run_code" | "run_code_unsafe" => Verdict::Ask("run a script"),
        "file_upload" | "drop" => Verdict::Ask("upload"),
        _ if !text("filename").is_empty() => Verdict::Ask("write a file"),
        "navigate" => Verdict::Visit(text("url")),
        "tabs" if !text("url").is_empty() => Verdict::Visit(text("url")),
        "tabs" => Verdict::Allow,
        "click" => Verdict::Click,
        "type" if arguments["submit"] == true => Verdict::Ask("submit"),
        // These are real key presses, and a space or a line break presses a button.
        "type" if arguments["slowly"] == true => Verdict::Ask("press keys, which may submit"),
        "type" => Verdict::Allow,
        "press_key" if is_among(HARMLESS_KEYS, text("key")) => Verdict::Allow,
        "press_key" => Verdict::Ask("press a key, which may submit"),
        "handle_dialog" if arguments["accept"] == false => Verdict::Allow,
        "handle_dialog" => Verdict::Ask("accept a dialog"),
        name if is_among(HARMLESS, name) => Verdict::Allow,
        _ => Verdict::Ask("use a tool that may submit"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_known_to_send_nothing_runs_unasked() {
        for (tool, arguments, is_allowed) in [
            ("browser_snapshot", json!({}), true),
            ("browser_snapshot", json!({"filename": "src/a.rs"}), false),
            ("browser_type", json!({"text": "a\n"}), true),
            ("browser_type", json!({"text": " ", "slowly": true}), false),
            ("browser_type", json!({"text": "a", "submit": true}), false),
            ("browser_press_key", json!({"key": "Tab"}), true),
            ("browser_press_key", json!({"key": "NumpadEnter"}), false),
            ("browser_tabs", json!({"url": "file:///"}), false),
            ("browser_of_a_later_version", json!({}), false),
            ("snapshot", json!({}), false),
        ] {
            let verdict = judge(tool, &arguments);
            assert_eq!(verdict == Verdict::Allow, is_allowed, "{tool} {arguments}");
        }
    }
}
