//! Conditions on facts: reading them, checking their types, and deciding them.

use std::fmt::{self, Display};
use std::iter::Peekable;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::model::evidence::report::Scalar;

const MAX_DEPTH: usize = 32;

/// `<node>.<name>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub node: String,
    pub name: String,
}

/// It is stored as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    source: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Exists(Fact),
    /// With `==`, `!=`, `<`, `<=`, `>`, `>=` or `contains`.
    Compare(Term, Operator, Term),
}

#[derive(Clone, Debug, PartialEq)]
enum Term {
    Fact(Fact),
    Literal(Scalar),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
}

/// What is known of a fact before a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type<'a> {
    Flag,
    Number,
    OneOf(&'a [String]),
    /// A value of a metric report.
    Unknown,
}

const OPERATORS: [(&str, Operator); 7] = [
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<", Operator::Less),
    ("<=", Operator::AtMost),
    (">", Operator::Greater),
    (">=", Operator::AtLeast),
    ("contains", Operator::Contains),
];

impl Fact {
    pub fn parse(word: &str) -> Result<Self, String> {
        let parts = word
            .split_once('.')
            .filter(|(node, name)| !node.is_empty() && !name.is_empty());
        let (node, name) = parts.ok_or_else(|| {
            format!("`{word}` is not a fact: write a fact as node.name, and put text in quotes")
        })?;
        Ok(Self {
            node: node.into(),
            name: name.into(),
        })
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        static TOKEN: LazyLock<Option<regex_lite::Regex>> = LazyLock::new(|| {
            regex_lite::Regex::new(r#""[^"]*"|'[^']*'|[<>=!]=|[^\s"'<>=!()\[\],]+|\S"#).ok()
        });
        let mut parser = Parser(
            TOKEN
                .iter()
                .flat_map(|token| token.find_iter(&source))
                .map(|token| token.as_str())
                .peekable(),
        );
        let test = parser.any(0)?;
        if let Some(rest) = parser.0.next() {
            return Err(format!("expected `and` or `or` before `{rest}`"));
        }
        drop(parser);
        Ok(Self { source, test })
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.source
    }
}

struct Parser<'a, I: Iterator<Item = &'a str>>(Peekable<I>);

impl<'a, I: Iterator<Item = &'a str>> Parser<'a, I> {
    fn takes(&mut self, word: &str) -> bool {
        self.0.next_if_eq(&word).is_some()
    }

    fn expect(&mut self, word: &str) -> Result<(), String> {
        if self.takes(word) {
            Ok(())
        } else {
            Err(format!("expected `{word}`"))
        }
    }

    fn several<T>(
        &mut self,
        between: &str,
        mut one: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let mut items = vec![one(self)?];
        while self.takes(between) {
            items.push(one(self)?);
        }
        Ok(items)
    }

    fn any(&mut self, depth: usize) -> Result<Test, String> {
        self.several("or", |parser| {
            parser
                .several("and", |parser| parser.one(depth))
                .map(Test::All)
        })
        .map(Test::Any)
    }

    fn one(&mut self, depth: usize) -> Result<Test, String> {
        if depth > MAX_DEPTH {
            Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"))
        } else if self.takes("not") {
            Ok(Test::Not(Box::new(self.one(depth + 1)?)))
        } else if self.takes("(") {
            let inner = self.any(depth + 1)?;
            self.expect(")")?;
            Ok(inner)
        } else if self.takes("exists") {
            self.expect("(")?;
            let fact = Fact::parse(self.0.next().unwrap_or_default())?;
            self.expect(")")?;
            Ok(Test::Exists(fact))
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Result<Test, String> {
        let left = self.term()?;
        let equal = |right| Test::Compare(left.clone(), Operator::Equal, right);
        if self.takes("in") {
            self.expect("[")?;
            let options = self.several(",", Self::term)?;
            self.expect("]")?;
            return Ok(Test::Any(options.into_iter().map(equal).collect()));
        }
        match OPERATORS
            .iter()
            .find(|(word, _)| self.takes(word))
            .map(|(_, operator)| *operator)
        {
            Some(operator) => Ok(Test::Compare(left, operator, self.term()?)),
            None if self.takes("=") => Err("compare with `==`".into()),
            None => Ok(equal(Term::Literal(Scalar::Flag(true)))),
        }
    }

    fn term(&mut self) -> Result<Term, String> {
        let word = self.0.next().ok_or("a value is missing at the end")?;
        let quoted = ['"', '\'']
            .iter()
            .find_map(|quote| word.strip_prefix(*quote)?.strip_suffix(*quote));
        let number = || {
            word.replace('_', "")
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(Scalar::Number)
        };
        let literal = quoted
            .map(|text| Scalar::Text(text.into()))
            .or_else(|| word.parse().ok().map(Scalar::Flag))
            .or_else(number);
        literal.map_or_else(
            || Fact::parse(word).map(Term::Fact),
            |literal| Ok(Term::Literal(literal)),
        )
    }
}

impl Condition {
    /// The error is about a fact that is absent, or of the wrong type.
    pub fn holds<'a>(&self, facts: &impl Fn(&Fact) -> Option<&'a Scalar>) -> Result<bool, String> {
        self.test.holds(facts)
    }

    /// All that is wrong with it, given each fact's type or the reason that it cannot be used.
    pub fn faults<'a>(&self, type_of: &impl Fn(&Fact) -> Result<Type<'a>, String>) -> Vec<String> {
        let mut faults = self.test.faults(type_of);
        faults.dedup();
        faults
    }
}

impl Test {
    fn holds<'a>(&self, facts: &impl Fn(&Fact) -> Option<&'a Scalar>) -> Result<bool, String> {
        let first = |tests: &[Test], decisive: bool| {
            tests
                .iter()
                .map(|test| test.holds(facts))
                .find(|held| *held != Ok(!decisive))
                .unwrap_or(Ok(!decisive))
        };
        let value = |term: &Term| match term {
            Term::Literal(literal) => Ok(literal.clone()),
            Term::Fact(fact) => facts(fact)
                .cloned()
                .ok_or_else(|| format!("there is no fact {fact}")),
        };
        match self {
            Self::Any(tests) => first(tests, true),
            Self::All(tests) => first(tests, false),
            Self::Not(test) => test.holds(facts).map(|held| !held),
            Self::Exists(fact) => Ok(facts(fact).is_some()),
            Self::Compare(left, operator, right) => operator
                .apply(&value(left)?, &value(right)?)
                .ok_or_else(|| mismatch(left, *operator, right)),
        }
    }

    fn faults<'a>(&self, type_of: &impl Fn(&Fact) -> Result<Type<'a>, String>) -> Vec<String> {
        let (left, operator, right) = match self {
            Self::Any(tests) | Self::All(tests) => {
                return tests.iter().flat_map(|test| test.faults(type_of)).collect();
            }
            Self::Not(test) => return test.faults(type_of),
            Self::Exists(fact) => return Vec::from_iter(type_of(fact).err()),
            Self::Compare(left, operator, right) => (left, *operator, right),
        };
        // Some value of each type that the term can have.
        let samples = |term: &Term| match term {
            Term::Literal(literal) => Ok((vec![literal.clone()], None)),
            Term::Fact(fact) => type_of(fact).map(|kind| match kind {
                Type::Flag => (vec![Scalar::Flag(true)], None),
                Type::Number => (vec![Scalar::Number(0.0)], None),

                Type::OneOf(options) => (vec![Scalar::Text(String::new())], Some(options)),
                Type::Unknown => (
                    vec![
                        Scalar::Flag(true),
                        Scalar::Number(0.0),
                        Scalar::Text(String::new()),
                    ],
                    None,
                ),
            }),
        };
        let ((lefts, options), (rights, _)) = match (samples(left), samples(right)) {
            (Ok(left), Ok(right)) => (left, right),
            (left, right) => return left.err().into_iter().chain(right.err()).collect(),
        };
        match (options, right) {
            _ if !lefts
                .iter()
                .any(|a| rights.iter().any(|b| operator.apply(a, b).is_some())) =>
            {
                vec![mismatch(left, operator, right)]
            }
            (Some(options), Term::Literal(Scalar::Text(word)))
                if operator != Operator::Contains && !options.contains(word) =>
            {
                vec![format!("{right} is not among the options of {left}")]
            }
            _ => Vec::new(),
        }
    }
}

fn mismatch(left: &Term, operator: Operator, right: &Term) -> String {
    let known = OPERATORS.iter().find(|(_, known)| *known == operator);
    let symbol = known.map_or("", |(symbol, _)| symbol);
    format!("the types do not match in {left} {symbol} {right}")
}

impl Operator {
    /// Returns `None` if the operator does not apply to values of these types.
    fn apply(self, left: &Scalar, right: &Scalar) -> Option<bool> {
        match (self, left, right) {
            _ if std::mem::discriminant(left) != std::mem::discriminant(right) => None,
            (Self::Equal, ..) => Some(left == right),
            (Self::Unequal, ..) => Some(left != right),
            (Self::Less, Scalar::Number(a), Scalar::Number(b)) => Some(a < b),
            (Self::AtMost, Scalar::Number(a), Scalar::Number(b)) => Some(a <= b),
            (Self::Greater, Scalar::Number(a), Scalar::Number(b)) => Some(a > b),
            (Self::AtLeast, Scalar::Number(a), Scalar::Number(b)) => Some(a >= b),
            (Self::Contains, Scalar::Text(a), Scalar::Text(b)) => Some(a.contains(b)),
            _ => None,
        }
    }
}

impl Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.node, self.name)
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fact(fact) => fact.fmt(f),
            Self::Literal(literal) => literal.fmt(f),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_short_circuit_and_an_absent_fact_is_an_error() {
        let known = [
            ("n", Scalar::Number(5.0)),
            ("ok", Scalar::Flag(true)),
            ("word", Scalar::Text("yes please".into())),
        ];
        let facts = |fact: &Fact| {
            known
                .iter()
                .find(|(name, _)| *name == fact.name)
                .map(|(_, value)| value)
        };
        let deep = format!("{}a.ok{}", "(".repeat(33), ")".repeat(33));
        for (source, expected) in [
            ("a.n>=5 and a.n < 1_000 and not a.n != 5", Ok(true)),
            ("a.n > 9 or a.ok and a.word contains 'yes'", Ok(true)),
            ("(a.n > 9 or a.ok) and a.n in [-1, 2.5]", Ok(false)),
            ("exists(a.gone) and a.gone > 1", Ok(false)),
            ("a.ok or a.gone > 1", Ok(true)),
            ("not a.gone > 1", Err("there is no fact a.gone")),
            ("a.word > 1", Err("the types do not match in a.word > 1")),
            (
                "a.word == yes",
                Err("`yes` is not a fact: write a fact as node.name, and put text in quotes"),
            ),
            ("a.n = 5", Err("compare with `==`")),
            ("a.ok a.ok", Err("expected `and` or `or` before `a.ok`")),
            ("", Err("a value is missing at the end")),
            (&deep, Err("it is nested deeper than the limit of 32")),
        ] {
            let held = Condition::try_from(source.to_owned())
                .and_then(|condition| condition.holds(&facts));
            assert_eq!(held, expected.map_err(String::from), "{source}");
        }
    }

    #[test]
    fn a_fuzzed_condition_is_refused_or_reads_back_the_same() {
        let samples: [&[u8]; 3] = [
            b"tests.passed == true and (bench.ms < 12.5 or not lint.errors > 0)",
            b"ask.answer != \"no\" or exists bench.ms",
            b"review.text contains \"ok\"",
        ];
        assert!(Condition::try_from(String::from_utf8_lossy(samples[0]).into_owned()).is_ok());
        crate::model::base::fuzz_inputs::fuzz(&samples, |bytes| {
            let Ok(condition) = Condition::try_from(String::from_utf8_lossy(bytes).into_owned())
            else {
                return;
            };
            let again = Condition::try_from(condition.to_string()).unwrap();
            for value in [None, Some(&Scalar::Number(1.0)), Some(&Scalar::Flag(true))] {
                assert_eq!(condition.holds(&|_| value), again.holds(&|_| value));
            }
            condition.faults(&|_| Ok(Type::Unknown));
        });
    }
}
