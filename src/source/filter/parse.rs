//! Reads a `where` condition.
//!
//! ```text
//! any   = all {OR all}
//! all   = not {AND not}
//! not   = NOT not | "(" any ")" | test
//! test  = value [comparison value | IS [NOT] NULL | [NOT] IN (value, ...) | [NOT] BETWEEN value AND value]
//! ```

use super::condition::{Cell, Comparison, Condition, FIELD, Node, Operand, refuse, same_column};
use super::tokens::{Kind, Token, tokens};
use super::value::{Type, Value};
use crate::model::{Error, Result, quoted};

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 100;
const MAX_COLUMNS: usize = 100;
const RESERVED: [&str; 6] = ["AND", "OR", "NOT", "IN", "IS", "BETWEEN"];
const OPERATORS: &str = "a comparison (=, !=, <, <=, >, >=), IN, BETWEEN or IS NULL";

impl Condition {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::invalid(FIELD, "`where` is longer than 64 KiB. Use ranges in place of long lists."));
        }
        let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0, columns: Vec::new() };
        let root = parser.any()?;
        if parser.peek().kind != Kind::End {
            return Err(parser.expected("AND, OR or the end"));
        }
        Ok(Self { columns: parser.columns, root })
    }
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    columns: Vec<String>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    /// Takes the next token if it is this keyword or symbol.
    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text.eq_ignore_ascii_case(text);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str, wanted: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn expected(&self, wanted: &str) -> Error {
        let token = self.peek();
        let found = if token.kind == Kind::End { "the condition ends".into() } else { quoted(token.text) + " stands" };
        let hint = match token.text {
            "-" | "+" => ". There is no arithmetic, and a date goes in quotes: '2024-03-01'",
            "(" => ". Functions are not supported: compare the column itself",
            _ => "",
        };
        refuse(token.position, &format!("{found} where {wanted} should come{hint}"))
    }

    fn separated(&mut self, by: &str, mut item: impl FnMut(&mut Self) -> Result<Node>) -> Result<Vec<Node>> {
        let mut nodes = vec![item(self)?];
        while self.eat(by) {
            nodes.push(item(self)?);
        }
        Ok(nodes)
    }

    fn any(&mut self) -> Result<Node> {
        self.separated("OR", |parser| parser.separated("AND", Self::not).map(Node::All)).map(Node::Any)
    }

    fn not(&mut self) -> Result<Node> {
        if self.depth > MAX_DEPTH {
            return Err(refuse(self.peek().position, &format!("it nests deeper than {MAX_DEPTH}. Flatten it")));
        }
        self.depth += 1;
        let node = if self.eat("NOT") {
            self.not()?.negated()
        } else if self.eat("(") {
            let inner = self.any()?;
            self.expect(")", "AND, OR or `)`")?;
            inner
        } else {
            self.test()?
        };
        self.depth -= 1;
        Ok(node)
    }

    fn test(&mut self) -> Result<Node> {
        let position = self.peek().position;
        let left = self.operand()?;
        let compare = |accepts, right| Node::Compare { left: left.clone(), accepts, right, position };
        if let Some(accepts) = self.comparison() {
            return Ok(compare(accepts, self.operand()?));
        }
        if self.eat("<=>") {
            return Ok(null_safe_equal(&left, &self.operand()?, position));
        }
        if self.eat("IS") {
            let negated = self.eat("NOT");
            self.expect("NULL", "NULL")?;
            return Ok(Node::IsNull { operand: left, negated });
        }
        let negated = self.eat("NOT");
        let node = if self.eat("IN") {
            self.expect("(", "a list in parentheses")?;
            let each = self.separated(",", |parser| Ok(compare(Comparison::EQUAL, parser.operand()?)))?;
            self.expect(")", "`,` or `)`")?;
            Node::Any(each)
        } else if self.eat("BETWEEN") {
            let from = compare(Comparison::LESS.negated(), self.operand()?);
            self.expect("AND", "AND")?;
            Node::All(vec![from, compare(Comparison::GREATER.negated(), self.operand()?)])
        } else if negated {
            return Err(self.expected("IN or BETWEEN"));
        } else if self.test_ends() {
            compare(Comparison::EQUAL, Operand::Literal(Cell::Is(Value::Boolean(true))))
        } else {
            return Err(self.expected(OPERATORS));
        };
        Ok(if negated { node.negated() } else { node })
    }

    /// A boolean is a test by itself.
    fn test_ends(&self) -> bool {
        ["", ")", "AND", "OR"].iter().any(|end| self.peek().text.eq_ignore_ascii_case(end))
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let comparison = match self.peek().text {
            "=" | "==" => Comparison::EQUAL,
            "!=" | "<>" => Comparison::EQUAL.negated(),
            "<" => Comparison::LESS,
            ">=" => Comparison::LESS.negated(),
            ">" => Comparison::GREATER,
            "<=" => Comparison::GREATER.negated(),
            _ => return None,
        };
        self.next += 1;
        Some(comparison)
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.eat("NULL") {
            return Ok(Operand::Literal(Cell::Null));
        }
        match self.literal()? {
            Some(value) => Ok(Operand::Literal(Cell::Is(value))),
            None => self.column(),
        }
    }

    fn literal(&mut self) -> Result<Option<Value>> {
        let Token { kind, text, position } = self.peek().clone();
        let following = self.tokens.get(self.next + 1);
        let typed = |kind: Type, text: &str, example: &str| {
            let fault = || format!("{} is not {}. Write it like {example}", quoted(text), kind.name());
            kind.read(text).ok_or_else(|| refuse(position, &fault()))
        };
        let number = |text: &str| {
            let kind = if text.contains(['e', 'E']) { Type::Double } else { Type::Decimal };
            typed(kind, text.strip_suffix(['L', 'l']).unwrap_or(text), "12 or 1.5, or put it in quotes")
        };
        let (value, used) = match (kind, text.to_ascii_uppercase().as_str(), following.map(|token| &token.kind)) {
            (Kind::String(string), ..) => (Value::String(string), 1),
            (Kind::Number, ..) => (number(text)?, 1),
            (_, "-" | "+", Some(Kind::Number)) => (number(&[text, self.tokens[self.next + 1].text].concat())?, 2),
            (_, word @ ("TRUE" | "FALSE"), _) => (Value::Boolean(word == "TRUE"), 1),
            (_, "DATE", Some(Kind::String(date))) => (typed(Type::Date, date, "2024-03-01")?, 2),
            (_, "TIMESTAMP" | "TIMESTAMP_NTZ" | "TIMESTAMP_LTZ", Some(Kind::String(time))) => {
                (typed(Type::Timestamp, time, "2024-03-01 09:30:00, with Z or +01:00 if it has a zone")?, 2)
            }
            _ => return Ok(None),
        };
        self.next += used;
        Ok(Some(value))
    }

    /// A name, or a nested field's names separated by dots.
    fn column(&mut self) -> Result<Operand> {
        let (position, mut parts) = (self.peek().position, Vec::new());
        while parts.is_empty() || self.eat(".") {
            let Token { kind, text, .. } = self.peek();
            parts.push(match kind {
                Kind::Name(name) => name.clone(),
                Kind::Word if !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text)) => (*text).to_owned(),
                _ => return Err(self.expected("a column or a value")),
            });
            self.next += 1;
        }
        let name = parts.join(".");
        if let Some(known) = self.columns.iter().position(|known| same_column(known, &name)) {
            return Ok(Operand::Column(known));
        }
        if self.columns.len() == MAX_COLUMNS {
            let fault = format!("it names more than {MAX_COLUMNS} columns. Put the values in quotes");
            return Err(refuse(position, &fault));
        }
        self.columns.push(name);
        Ok(Operand::Column(self.columns.len() - 1))
    }
}

/// `<=>` is never null, so that its negation holds where just one side is.
fn null_safe_equal(left: &Operand, right: &Operand, position: usize) -> Node {
    let both = |negated| [left, right].map(|operand| Node::IsNull { operand: operand.clone(), negated }).to_vec();
    let mut present = both(true);
    present.push(Node::Compare { left: left.clone(), accepts: Comparison::EQUAL, right: right.clone(), position });
    Node::Any(vec![Node::All(both(false)), Node::All(present)])
}
