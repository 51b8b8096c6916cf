//! Reads a version script, which is also the body of a linker script's `VERSION`.

use super::lexer::{Lexer, Result, is_in_name, is_in_symbol};

#[derive(Debug, Default, PartialEq)]
pub struct Node<'a> {
    /// Empty for the anonymous node.
    pub name: &'a [u8],
    pub globals: Vec<&'a [u8]>,
    pub locals: Vec<&'a [u8]>,
    /// It has an `extern` block for a language whose names are mangled.
    pub has_demangled: bool,
    /// The nodes that it follows on from.
    pub parents: Vec<&'a [u8]>,
}

pub fn parse_versions(text: &[u8]) -> Result<Vec<Node<'_>>> {
    let mut lexer = Lexer::new(text);
    let nodes = read(&mut lexer)?;
    match lexer.peek()? {
        Some(_) => Err(lexer.error("a bracket closes nothing")),
        None => Ok(nodes),
    }
}

/// Reads up to a brace that no node opened, or to the end.
pub(super) fn read<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<Node<'a>>> {
    let mut nodes = Vec::new();
    while lexer.peek()?.is_some_and(|byte| byte != b'}') {
        let mut node = Node {
            name: lexer.take(is_in_name)?.unwrap_or_default(),
            ..Node::default()
        };
        body(lexer, &mut node)?;
        while let Some(parent) = lexer.take(is_in_name)? {
            node.parents.push(parent);
        }
        lexer.expect(b";", "expected `;`")?;
        nodes.push(node);
    }
    Ok(nodes)
}

fn body<'a>(lexer: &mut Lexer<'a>, node: &mut Node<'a>) -> Result<()> {
    lexer.expect(b"{", "expected `{`")?;
    let (mut depth, mut is_local) = (1_usize, false);
    while depth > 0 {
        if lexer.eat(b"}")? {
            depth -= 1;
            continue;
        }
        if lexer.eat(b";")? {
            continue;
        }
        let mut ahead = lexer.clone();
        match ahead.take(is_in_symbol)? {
            Some(label @ (b"global" | b"local")) if ahead.eat(b":")? => {
                (*lexer, is_local) = (ahead, label == b"local");
            }
            Some(b"extern") if ahead.peek()? == Some(b'"') => {
                *lexer = ahead;
                if lexer.take(is_in_name)? == Some(b"C") {
                    lexer.expect(b"{", "expected `{`")?;
                    depth += 1;
                } else if lexer.peek()? == Some(b'{') {
                    lexer.pass_over_block()?;
                    node.has_demangled = true;
                } else {
                    return Err(lexer.error("expected `{`"));
                }
            }
            _ => {
                let entry = lexer.take(is_in_name)?;
                let entry = entry.filter(|_| matches!(lexer.peek(), Ok(Some(b';' | b'}'))));
                let entry = entry.ok_or_else(|| lexer.error("expected a symbol, and then `;`"))?;
                match is_local {
                    true => node.locals.push(entry),
                    false => node.globals.push(entry),
                }
            }
        }
    }
    Ok(())
}
