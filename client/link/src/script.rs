//! Finds what a linker script says about inputs and symbols, and passes over the layout.

mod expression;
mod lexer;
mod versions;

pub use expression::References;
pub use lexer::SyntaxError;
use lexer::{Lexer, Result, is_in_name, is_in_symbol};
pub use versions::{Node, parse_versions};

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    /// The first word of a statement at the top level. What the statement says follows it.
    Keyword(&'a [u8]),
    /// A file or `-lNAME` of `INPUT` or `GROUP`.
    Input {
        name: &'a [u8],
        as_needed: bool,
    },
    StartGroup,
    EndGroup,
    Startup(&'a [u8]),
    Include(&'a [u8], Place),
    SearchDir(&'a [u8]),
    Entry(&'a [u8]),
    Extern(&'a [u8]),
    /// The format of the inputs that follow.
    Target(&'a [u8]),
    /// The default format, and perhaps those for `-EB` and `-EL`.
    OutputFormat(Vec<&'a [u8]>),
    Assign(Assignment<'a>),
    /// A symbol in an expression that defines none, such as an `ASSERT`.
    Mention(&'a [u8]),
    /// A file that an input section description names without a wildcard.
    SectionFile(&'a [u8]),
    /// An output section named `/DISCARD/`.
    Discard,
    Versions(Vec<Node<'a>>),
}

#[derive(Debug, PartialEq)]
pub struct Assignment<'a> {
    pub symbol: &'a [u8],
    /// `PROVIDE` defines the symbol only if it is referenced and no input defines it.
    pub is_provided: bool,
    pub references: References<'a>,
}

/// Where in a script a statement stands, and so where the text of an `INCLUDE` begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Top,
    Sections,
    OutputSection,
}

/// Whether a file that begins with `head` is a script rather than IR text. An empty file is one.
pub fn is_script(head: &[u8]) -> bool {
    if head.contains(&0) {
        return false;
    }
    let mut lexer = Lexer::new(head);
    // A semicolon is an empty statement in a script, and begins a comment in IR text.
    let mut may_be_comment = false;
    while lexer.eat(b";") == Ok(true) {
        may_be_comment = true;
    }
    let Ok(Some(_)) = lexer.peek() else {
        return true;
    };
    let Ok(Some(word)) = lexer.take(is_in_symbol) else {
        return false;
    };
    let is_keyword = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    if lexer.eat_assignment_operator() == Ok(true) {
        let is_ir = matches!(word, b"source_filename" | b"ModuleID" | [b'$', ..]);
        return !is_ir && (!may_be_comment || lexer.rest_of_line().contains(&b';'));
    }
    let has_arguments = matches!(lexer.peek(), Ok(Some(b'(' | b'{')));
    word.iter().all(is_keyword) && (!may_be_comment || has_arguments || word == b"INCLUDE")
}

pub fn parse(text: &[u8], place: Place) -> Result<Vec<Command<'_>>> {
    let mut parser = Parser {
        lexer: Lexer::new(text),
        commands: Vec::new(),
        place,
        outer_places: Vec::new(),
        open_parentheses: 0,
    };
    while let Some(byte) = parser.lexer.peek()? {
        parser.step(byte)?;
    }
    if !parser.outer_places.is_empty() {
        return Err(parser.lexer.error("a bracket is never closed"));
    }
    Ok(parser.commands)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    commands: Vec<Command<'a>>,
    place: Place,
    outer_places: Vec<Place>,
    /// How many of `KEEP(` and `SORT(` enclose the next word.
    open_parentheses: usize,
}

impl<'a> Parser<'a> {
    fn step(&mut self, byte: u8) -> Result<()> {
        match byte {
            b';' | b',' => self.lexer.advance(),
            b')' if self.open_parentheses > 0 => {
                self.lexer.advance();
                self.open_parentheses -= 1;
            }
            b')' | b'}' => {
                let outer = self.outer_places.pop().filter(|_| byte == b'}');
                self.place = outer.ok_or_else(|| self.lexer.error("a bracket closes nothing"))?;
                self.lexer.advance();
                if self.place == Place::Sections {
                    self.pass_over_regions_and_fill()?;
                }
            }
            _ if self.assignment(false)? => {}
            _ => self.statement()?,
        }
        Ok(())
    }

    /// Reads an assignment, if one comes next.
    fn assignment(&mut self, is_provided: bool) -> Result<bool> {
        let mut lexer = self.lexer.clone();
        let Some(symbol) = lexer.take(is_in_symbol)? else {
            return Ok(false);
        };
        if !lexer.eat_assignment_operator()? {
            return Ok(false);
        }
        self.lexer = lexer;
        if symbol == b"." {
            self.mentions(b";,)}")?;
        } else {
            let references = expression::read(&mut self.lexer, b";,)}")?;
            self.commands.push(Command::Assign(Assignment {
                symbol,
                is_provided,
                references,
            }));
        }
        Ok(true)
    }

    fn mentions(&mut self, ends: &[u8]) -> Result<()> {
        let references = expression::read(&mut self.lexer, ends)?;
        let symbols = references.symbols.into_iter();
        self.commands.extend(symbols.map(Command::Mention));
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let start = self.lexer.clone();
        let word = self.lexer.take(is_in_symbol)?.unwrap_or_default();
        if self.place == Place::Top {
            self.commands.push(Command::Keyword(word));
        }
        match (word, self.place) {
            (b"INCLUDE", place) => {
                let name = self.lexer.take(is_in_name)?;
                let name = name.ok_or_else(|| self.lexer.error("INCLUDE lacks a file name"))?;
                self.commands.push(Command::Include(name, place));
            }
            (b"PROVIDE" | b"PROVIDE_HIDDEN" | b"HIDDEN", _) => {
                self.lexer.open()?;
                if !self.assignment(word != b"HIDDEN")? {
                    return Err(self.lexer.error("expected an assignment"));
                }
                self.lexer.close()?;
            }
            (b"ASSERT" | b"BYTE" | b"SHORT" | b"LONG" | b"QUAD" | b"SQUAD" | b"FILL", _) => {
                self.lexer.open()?;
                self.mentions(b")")?;
                self.lexer.close()?;
            }
            (b"ENTRY", _) => self.list(Command::Entry)?,
            (_, Place::Top) => self.top_level_statement(word)?,
            (_, Place::Sections) => {
                self.lexer = start;
                self.output_section()?;
            }
            (_, Place::OutputSection) => {
                self.lexer = start;
                self.input_section_word()?;
            }
        }
        Ok(())
    }

    fn top_level_statement(&mut self, keyword: &[u8]) -> Result<()> {
        match keyword {
            b"" => return Err(self.lexer.error("expected a command")),
            b"INPUT" => self.inputs()?,
            b"GROUP" => {
                self.commands.push(Command::StartGroup);
                self.inputs()?;
                self.commands.push(Command::EndGroup);
            }
            b"STARTUP" => self.list(Command::Startup)?,
            b"SEARCH_DIR" => self.list(Command::SearchDir)?,
            b"EXTERN" => self.list(Command::Extern)?,
            b"TARGET" => self.list(Command::Target)?,
            b"OUTPUT_FORMAT" => {
                let formats = self.names()?;
                self.commands.push(Command::OutputFormat(formats));
            }
            b"SECTIONS" | b"OVERWRITE_SECTIONS" => self.enter(Place::Sections)?,
            b"VERSION" => {
                self.lexer.expect(b"{", "expected `{`")?;
                let nodes = versions::read(&mut self.lexer)?;
                self.lexer.expect(b"}", "a bracket is never closed")?;
                self.commands.push(Command::Versions(nodes));
            }
            b"INSERT" => {
                let _before_or_after = self.lexer.take(is_in_name)?;
                let _section = self.lexer.take(is_in_name)?;
            }
            _ if matches!(self.lexer.peek()?, Some(b'(' | b'{')) => self.lexer.pass_over_block()?,
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, place: Place) -> Result<()> {
        self.lexer.expect(b"{", "expected `{`")?;
        self.outer_places.push(self.place);
        self.place = place;
        Ok(())
    }

    fn list(&mut self, command: fn(&'a [u8]) -> Command<'a>) -> Result<()> {
        let names = self.names()?;
        self.commands.extend(names.into_iter().map(command));
        Ok(())
    }

    fn names(&mut self) -> Result<Vec<&'a [u8]>> {
        self.lexer.open()?;
        let mut names = Vec::new();
        while let Some(name) = self.lexer.take(|byte| is_in_name(byte) && byte != b',')? {
            names.push(name);
            self.lexer.eat(b",")?;
        }
        self.lexer.close()?;
        Ok(names)
    }

    /// A comma that touches a file's name is part of it, for every linker.
    fn inputs(&mut self) -> Result<()> {
        self.lexer.open()?;
        let mut depth = 1_usize;
        while depth > 0 {
            match self.lexer.take(is_in_name)? {
                Some(b"AS_NEEDED") => {
                    self.lexer.open()?;
                    depth += 1;
                }
                Some(name) => self.commands.push(Command::Input {
                    name,
                    as_needed: depth > 1,
                }),
                None => {
                    self.lexer.close()?;
                    depth -= 1;
                }
            }
        }
        Ok(())
    }

    /// Reads up to the brace of an output section or an overlay.
    fn output_section(&mut self) -> Result<()> {
        let name = self.lexer.take(|byte| is_in_name(byte) && byte != b':')?;
        self.mentions(b"{;}")?;
        match name {
            Some(b"OVERLAY") => return self.enter(Place::Sections),
            Some(b"/DISCARD/") => self.commands.push(Command::Discard),
            _ => {}
        }
        self.enter(Place::OutputSection)
    }

    /// `> RAM AT> ROM :segment =0xff` may follow an output section, and holds no assignment.
    fn pass_over_regions_and_fill(&mut self) -> Result<()> {
        loop {
            let mut lexer = self.lexer.clone();
            lexer.eat(b"AT")?;
            if !matches!(lexer.peek()?, Some(b'>' | b':' | b'=')) {
                return Ok(());
            }
            lexer.advance();
            lexer.take(|byte| is_in_name(byte) && !b">:=".contains(&byte))?;
            if lexer.peek()? == Some(b'(') {
                lexer.pass_over_block()?;
            }
            self.lexer = lexer;
        }
    }

    fn input_section_word(&mut self) -> Result<()> {
        match self.lexer.take(is_in_name)? {
            // This is the list of sections, or the arguments of the word before.
            None => self.lexer.pass_over_block()?,
            Some(
                b"KEEP"
                | b"SORT"
                | b"SORT_BY_NAME"
                | b"SORT_BY_ALIGNMENT"
                | b"SORT_NONE"
                | b"SORT_BY_INIT_PRIORITY"
                | b"REVERSE",
            ) => {
                self.lexer.open()?;
                self.open_parentheses += 1;
            }
            Some(b"ASCIZ") => drop(self.lexer.take(is_in_name)?),
            Some(
                b"EXCLUDE_FILE"
                | b"INPUT_SECTION_FLAGS"
                | b"CLASS"
                | b"CONSTRUCTORS"
                | b"CREATE_OBJECT_SYMBOLS"
                | b"LINKER_VERSION",
            ) => {}
            Some(pattern) if pattern.iter().any(|byte| b"*?[:".contains(byte)) => {}
            Some(file) => self.commands.push(Command::SectionFile(file)),
        }
        Ok(())
    }
}
