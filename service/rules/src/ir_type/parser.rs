//! Reads types in IR syntax.

use foldhash::HashMap;

use super::lexer::{Identity, Lexed, Lexer, Name, Token, decimal};
use super::{FloatType, Type, TypeId, Types};

const MAX_INTEGER_BITS: u32 = 1 << 23;
const MAX_ADDRESS_SPACE: u32 = (1 << 24) - 1;
/// A target type is kept as text, so nested ones each hold a copy of all within them.
const MAX_TARGET_PARAMETER: usize = 256;

/// Parses the types of one module into one table.
#[derive(Debug)]
pub struct Parser {
    types: Types,
    named: HashMap<Identity<'static>, TypeId>,
    max_nesting: usize,
}

impl Parser {
    /// Parsing recurses, so `max_nesting` should be a few hundred at most.
    pub fn new(max_nesting: usize) -> Self {
        Self {
            types: Types::default(),
            named: HashMap::default(),
            max_nesting,
        }
    }

    /// Parses a type that is all of `text`, but for white space and comments.
    pub fn parse_all(&mut self, text: &[u8]) -> Lexed<TypeId> {
        let mut lexer = Lexer::new(text, 0);
        let id = self.any_type(&mut lexer, 0)?;
        match lexer.ahead() {
            [] => Ok(id),
            _ => Err(lexer.error_ahead("expected the end of the type")),
        }
    }

    pub fn parse_next(&mut self, lexer: &mut Lexer) -> Lexed<TypeId> {
        self.any_type(lexer, 0)
    }

    /// Takes in the body of `NAME = type BODY`, before or after the name's uses. It may be `opaque`.
    pub fn define_next(&mut self, name: Name, lexer: &mut Lexer) -> Lexed<()> {
        let named = self.named(name);
        if !lexer.eat_word(b"opaque") {
            let parsed = self.member(lexer, 0)?;
            if let Type::Named { body, .. } = &mut self.types.0[named.0 as usize] {
                *body = Some(parsed);
            }
        }
        Ok(())
    }

    pub fn types(&self) -> &Types {
        &self.types
    }

    /// For adding types that are built from parsed ones.
    pub(crate) fn types_mut(&mut self) -> &mut Types {
        &mut self.types
    }

    pub fn finish(self) -> Types {
        self.types
    }

    /// Forgets every type, and keeps the memory.
    pub fn clear(&mut self) {
        self.types.0.clear();
        self.named.clear();
    }

    fn get(&self, id: TypeId) -> &Type {
        &self.types.0[id.0 as usize]
    }

    fn named(&mut self, name: Name) -> TypeId {
        let entry = self.named.entry(name.identity().into_owned());
        *entry.or_insert_with_key(|name| {
            let name = name.to_text().into();
            self.types.push(Type::Named { name, body: None })
        })
    }

    /// A type with its suffixes: `*`, `addrspace(N)*` and parameter lists.
    fn any_type(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<TypeId> {
        if depth > self.max_nesting {
            let limit = self.max_nesting;
            return Err(lexer.error_ahead(format!("types are nested more than {limit} deep")));
        }
        let is_opaque_pointer = lexer.word_ahead() == b"ptr";
        let mut id = self.without_suffixes(lexer, depth + 1)?;
        if is_opaque_pointer && lexer.ahead().starts_with(b"*") {
            return Err(lexer.error_ahead("'ptr' takes no '*'"));
        }
        loop {
            let suffixed = match lexer.ahead().first() {
                Some(b'(') => self.function(id, lexer, depth + 1)?,
                Some(b'*') => self.typed_pointer(id, lexer)?,
                Some(b'a') if lexer.word_ahead() == b"addrspace" => {
                    self.typed_pointer(id, lexer)?
                }
                _ => return Ok(id),
            };
            id = self.types.push(suffixed);
        }
    }

    fn without_suffixes(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<TypeId> {
        let parsed = match lexer.ahead().first() {
            Some(b'%') => return Ok(self.named(type_name(lexer)?)),
            Some(b'{') => self.structure(lexer, depth, false)?,
            Some(b'[') => self.array(lexer, depth)?,
            Some(b'<') => self.vector_or_packed(lexer, depth)?,
            _ if lexer.eat_word(b"ptr") => pointer(lexer)?,
            _ if lexer.eat_word(b"target") => self.target_type(lexer, depth)?,
            _ => keyword_type(lexer)?,
        };
        Ok(self.types.push(parsed))
    }

    /// A type that values can have: of a field, an element or a parameter.
    fn member(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<TypeId> {
        let id = self.any_type(lexer, depth)?;
        match self.get(id) {
            Type::Void => Err(lexer.error_ahead("only a result can be 'void'")),
            Type::Function { .. } => Err(lexer.error_ahead("a function can only be pointed to")),
            _ => Ok(id),
        }
    }

    /// A type that a struct or an array can hold.
    fn stored(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<TypeId> {
        let id = self.member(lexer, depth)?;
        match self.get(id) {
            Type::Other(name) if matches!(&**name, "label" | "metadata" | "token") => {
                Err(lexer.error_ahead(format!("a struct or an array cannot hold '{name}'")))
            }
            _ => Ok(id),
        }
    }

    fn typed_pointer(&self, pointee: TypeId, lexer: &mut Lexer) -> Lexed<Type> {
        if *self.get(pointee) == Type::Void {
            return Err(lexer.error_ahead("nothing can point to 'void'; write 'ptr'"));
        }
        let parsed = pointer(lexer)?;
        expect(lexer, '*')?;
        Ok(parsed)
    }

    fn function(&mut self, result: TypeId, lexer: &mut Lexer, depth: usize) -> Lexed<Type> {
        if matches!(self.get(result), Type::Function { .. }) {
            return Err(lexer.error_ahead("a function cannot return a function"));
        }
        expect(lexer, '(')?;
        let (mut parameters, mut variadic) = (Vec::new(), false);
        let mut more = !lexer.ahead().starts_with(b")");
        while more {
            variadic = lexer.eat_word(b"...");
            if !variadic {
                parameters.push(self.member(lexer, depth)?);
            }
            more = !variadic && lexer.eat(b',')?;
        }
        expect(lexer, ')')?;
        Ok(Type::Function {
            result,
            parameters,
            variadic,
        })
    }

    fn structure(&mut self, lexer: &mut Lexer, depth: usize, packed: bool) -> Lexed<Type> {
        expect(lexer, '{')?;
        let mut fields = Vec::new();
        let mut more = !lexer.ahead().starts_with(b"}");
        while more {
            fields.push(self.stored(lexer, depth)?);
            more = lexer.eat(b',')?;
        }
        expect(lexer, '}')?;
        Ok(Type::Struct { packed, fields })
    }

    fn array(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<Type> {
        expect(lexer, '[')?;
        let length = lexer.number()?;
        times(lexer)?;
        let element = self.stored(lexer, depth)?;
        expect(lexer, ']')?;
        Ok(Type::Array { length, element })
    }

    fn vector_or_packed(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<Type> {
        expect(lexer, '<')?;
        let parsed = match lexer.ahead() {
            [b'{', ..] => self.structure(lexer, depth, true)?,
            _ => self.vector(lexer, depth)?,
        };
        expect(lexer, '>')?;
        Ok(parsed)
    }

    fn vector(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<Type> {
        let scalable = lexer.eat_word(b"vscale");
        if scalable {
            times(lexer)?;
        }
        let lanes = lexer.number()?;
        if lanes == 0 {
            return Err(lexer.error_ahead("a vector needs at least one lane"));
        }
        times(lexer)?;
        let element = self.any_type(lexer, depth)?;
        // Some target types can be elements too.
        if !self.get(element).is_scalar() && !matches!(self.get(element), Type::Other(_)) {
            return Err(
                lexer.error_ahead("a vector holds integers, floating-point numbers or pointers")
            );
        }
        Ok(Type::Vector {
            lanes,
            scalable,
            element,
        })
    }

    /// What follows `target`: a name, then types and numbers.
    fn target_type(&mut self, lexer: &mut Lexer, depth: usize) -> Lexed<Type> {
        expect(lexer, '(')?;
        let mut spelling = String::from("target(");
        super::spelling::quote(&lexer.expect_string()?, &mut spelling);
        while lexer.eat(b',')? {
            spelling.push_str(", ");
            if lexer.ahead().first().is_some_and(u8::is_ascii_digit) {
                spelling.push_str(&lexer.number::<u32>()?.to_string());
            } else {
                let parameter = self.any_type(lexer, depth)?;
                let limit = match self.get(parameter) {
                    Type::Named { .. } => usize::MAX,
                    _ => MAX_TARGET_PARAMETER,
                };
                let spelled = self.types.spell(parameter, limit);
                // Whole spellings are ASCII.
                if spelled.ends_with('…') {
                    let problem = format!("a target type's parameter is longer than {limit} bytes");
                    return Err(lexer.error_ahead(problem));
                }
                spelling.push_str(&spelled);
            }
        }
        expect(lexer, ')')?;
        spelling.push(')');
        Ok(Type::Other(spelling.as_str().into()))
    }
}

fn type_name<'a>(lexer: &mut Lexer<'a>) -> Lexed<Name<'a>> {
    match lexer.next()? {
        Token::Local(name) => Ok(name),
        _ => Err(lexer.expected("the name of a type")),
    }
}

/// Takes `mark`, with one message whether or not the text ends there.
fn expect(lexer: &mut Lexer, mark: char) -> Lexed<()> {
    if lexer.eat(mark as u8)? {
        return Ok(());
    }
    Err(lexer.error_ahead(format_args!("expected '{mark}'")))
}

fn times(lexer: &mut Lexer) -> Lexed<()> {
    if lexer.eat_word(b"x") {
        return Ok(());
    }
    Err(lexer.error_ahead("expected 'x'"))
}

/// A pointer in the address space that comes next, if one does.
fn pointer(lexer: &mut Lexer) -> Lexed<Type> {
    if !lexer.eat_word(b"addrspace") {
        return Ok(Type::Pointer { address_space: 0 });
    }
    expect(lexer, '(')?;
    let parsed = if lexer.ahead().starts_with(b"\"") {
        // Only the module's data layout says which space a letter stands for.
        let mut spelling = String::from("ptr addrspace(");
        super::spelling::quote(&lexer.expect_string()?, &mut spelling);
        Type::Other((spelling + ")").as_str().into())
    } else {
        match lexer.number()? {
            address_space @ ..=MAX_ADDRESS_SPACE => Type::Pointer { address_space },
            _ => return Err(lexer.error_ahead("an address space has at most 24 bits")),
        }
    };
    expect(lexer, ')')?;
    Ok(parsed)
}

fn keyword_type(lexer: &mut Lexer) -> Lexed<Type> {
    let parsed = match lexer.word_ahead() {
        b"void" => Type::Void,
        [b'i', digits @ ..] if digits.first().is_some_and(u8::is_ascii_digit) => {
            match decimal(digits).and_then(|bits| bits.try_into().ok()) {
                Some(bits @ 1..=MAX_INTEGER_BITS) => Type::Integer { bits },
                _ => return Err(lexer.error_ahead("an integer has 1 to 8388608 bits")),
            }
        }
        word @ (b"label" | b"metadata" | b"token" | b"x86_amx" | b"x86_mmx") => {
            Type::Other(String::from_utf8_lossy(word).as_ref().into())
        }
        word => {
            let mut floats = FloatType::ALL.into_iter();
            let float = floats.find(|float| float.name().as_bytes() == word);
            Type::Float(float.ok_or_else(|| lexer.error_ahead("expected a type"))?)
        }
    };
    lexer.next()?;
    Ok(parsed)
}
