use super::{MAX_COLUMNS, summarise};
use crate::model::base::name::LaneName;
use crate::model::base::text;

#[track_caller]
fn check(examples: &[(&str, &str)]) {
    for (prompt, name) in examples {
        assert_eq!(summarise(prompt), *name, "{prompt}");
    }
}

#[test]
fn lead_ins_and_weak_verbs_give_way_to_what_the_task_is_about() {
    check(&[
        ("Find out why login crashes", "login-crashes"),
        ("Retry failed uploads", "retry-failed-uploads"),
        (
            "Please fix the rounding of prices in the cart",
            "rounding-prices-cart",
        ),
        (
            "\n  I'd like you to retry uploads\nand more",
            "retry-uploads",
        ),
        (
            "Can you look into why the nightly export job is so slow?",
            "nightly-export-slow",
        ),
        (
            "Hi! We need rate limiting in the public API. Use Redis.",
            "rate-limiting-api",
        ),
        (
            "The checkout button doesn't work on Safari",
            "checkout-button-safari",
        ),
        ("Remove the legacy billing page", "remove-billing-page"),
        ("Why do workers die under load", "workers-die-load"),
        ("1. Upgrade to Python 3.12", "upgrade-python-3.12"),
    ]);
}

#[test]
fn a_weak_word_stays_if_little_else_does() {
    check(&[
        ("Fix the rounding", "fix-rounding"),
        ("Update the README", "update-readme"),
        ("do the work", "work"),
        ("Try it", "try"),
        ("🎉 !!", ""),
    ]);
}

#[test]
fn identifiers_options_and_files_are_preferred() {
    check(&[
        (
            "Make sure that `parseHeader` handles empty input",
            "parse-header-empty-input",
        ),
        (
            "Rename UserSession to Session everywhere",
            "rename-user-session",
        ),
        (
            "Refactor src/billing/invoice.rs to use the new tax table",
            "invoice-tax-table",
        ),
        ("Fix the panic in src/cart/mod.rs:112", "panic-cart"),
        ("Add a --dry-run flag to deploy", "dry-run-flag-deploy"),
        (
            "Add an index on orders.customer_id",
            "index-orders-customer-id",
        ),
        (
            "fix(parser): handle trailing commas (#412)",
            "parser-trailing-commas",
        ),
        ("Fix the GitHub login", "github-login"),
        ("--help $(rm -rf ~);", "help-rm-rf"),
    ]);
}

#[test]
fn a_ticket_leads_and_an_address_gives_no_more_than_its_subject() {
    check(&[
        (
            "Refunds are charged twice, see PAY-1234",
            "pay-1234-refunds-charged",
        ),
        ("https://acme.example/browse/PAY-88?focus=1", "pay-88"),
        ("Support UTF-8 in file names", "utf-8-names"),
        ("Fix #412", "issue-412"),
        (
            "Fix https://forge.example/acme/shop/issues/412",
            "issue-412",
        ),
        (
            "Review https://forge.example/acme/shop/pull/77/files",
            "review-pr-77",
        ),
        (
            "Implement https://me:hunter@a.example/webhooks?token=abc",
            "implement-webhooks",
        ),
        (
            "Add webhooks as in [the spec](https://a.example/b)",
            "webhooks-spec",
        ),
        ("Revert 3c4e31a2 for @maria and bo@a.example", "revert"),
    ]);
}

#[test]
fn headings_and_markup_that_say_nothing_are_passed_over() {
    check(&[
        ("# Task\n\nMigrate the sessions", "migrate-sessions"),
        ("## Bug report\n\n**Uploads** hang", "uploads-hang"),
        ("# Dark mode\n\nUsers ask for it", "dark-mode"),
        (
            "---\nlabels: ui\ntitle: Dark mode toggle\n---\nBody",
            "dark-mode-toggle",
        ),
        (
            "<!-- Say\nmore -->\n- [ ] Paginate search results",
            "paginate-search-results",
        ),
        (
            "```\nTypeError: undefined\n```\nThe cart page throws this",
            "cart-page-throws",
        ),
    ]);
}

#[test]
fn other_languages_lose_their_own_small_words() {
    check(&[
        (
            "Bitte behebe den Fehler beim Speichern der Einstellungen",
            "speichern-einstellungen",
        ),
        (
            "Corrige l'affichage des prix dans le panier",
            "affichage-prix-panier",
        ),
        (
            "Arregla el error de redondeo en el carrito",
            "redondeo-carrito",
        ),
        ("Corrija o erro no cálculo do frete", "cálculo-frete"),
        ("Исправь ошибку при загрузке файлов", "загрузке-файлов"),
        ("価格の丸めを直す", "価格-丸め-直す"),
        ("请帮我修复登录页面的崩溃问题", "登录页面-崩溃"),
        ("修复parseHeader的空指针", "parse-header-空指针"),
        ("로그인 충돌 수정", "로그인-충돌-수정"),
        ("cafe\u{301} menu", "cafe-menu"),
    ]);
}

#[test]
fn any_text_gives_a_short_and_valid_name_or_none() {
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let pieces = r"(\PC|[ -/:-@_`\n]|[0-9v]\.?|[a-zA-Z]{1,30}|://|\.rs|PAY-1|の|İ){0,30}";
    let tested = TestRunner::new_with_rng(config, random).run(&pieces, |prompt| {
        let name = summarise(&prompt);
        assert!(text::width(&name) <= MAX_COLUMNS);
        assert!(name.is_empty() || LaneName::parse(&name).is_ok(), "{name}");
        Ok(())
    });
    tested.unwrap();
}
