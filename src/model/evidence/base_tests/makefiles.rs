//! Tells a Makefile that only lists other source files from one that runs the tests differently.

use crate::model::evidence::test_files::file_name;

pub fn is_makefile(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    ["makefile", "gnumakefile"].contains(&name.as_str()) || name.ends_with(".mk")
}

/// `sources` are the source files that the lane added or removed. `price.o` counts as naming
/// `price.c`.
pub fn differ_only_in_sources(base: &str, lane: &str, sources: &[&str]) -> bool {
    !sources.is_empty() && without_sources(base, sources) == without_sources(lane, sources)
}

/// The words of each line. A recipe stays whole, since it is a command and no list.
fn without_sources(text: &str, sources: &[&str]) -> Vec<String> {
    let names_a_source = |word: &str| {
        stem(word).is_some_and(|own| sources.iter().any(|source| stem(source) == Some(own)))
    };
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let mut lines = Vec::new();
    for line in joined.lines() {
        let words = line
            .split_whitespace()
            .filter(|word| line.starts_with('\t') || !names_a_source(word));
        lines.push(words.collect::<Vec<_>>().join(" "));
    }
    lines
}

fn stem(path: &str) -> Option<&str> {
    file_name(path).rsplit_once('.').map(|(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_source_may_join_a_list_and_may_not_join_a_recipe() {
        let base = "OBJECTS = shop.o\ntest: $(OBJECTS)\n\tsh run.sh\n";
        let is_free =
            |old, new| differ_only_in_sources(base, &base.replace(old, new), &["src/tax.c"]);
        assert!(is_free("shop.o", "shop.o \\\n  tax.o"));
        assert!(!is_free("shop.o", "shop.o other.o"));
        assert!(!is_free("sh run.sh", "sh tax.c run.sh"));
    }
}
