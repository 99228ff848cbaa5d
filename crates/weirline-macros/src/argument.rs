//! One argument of a component: what it asks for, and the code that declares and supplies it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Error, GenericArgument, Ident, LitStr, PatType, PathArguments, Result, Type};

use crate::{Role, local};

pub struct Argument {
    span: Span,
    source: Source,
}

enum Source {
    Input(Type),
    Payload(Type),
    Object(Type),
    Entry {
        key: LitStr,
        ty: Type,
        optional: bool,
    },
    View {
        own: bool,
    },
    /// A result, or one of the engine's own types: only the compiler can tell.
    Bare(Type),
    Read {
        ty: Type,
        amount: Amount,
        name: Option<LitStr>,
        latest: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Amount {
    One,
    Optional,
    All,
}

#[derive(Default)]
struct Marks {
    /// `input`, `payload`, `object` or `context`.
    place: Option<Ident>,
    key: Option<LitStr>,
    name: Option<LitStr>,
    latest: bool,
}

impl Marks {
    /// Reads our attributes and removes them, since the compiler does not know them.
    fn take(attributes: &mut Vec<Attribute>) -> Result<Self> {
        let mut marks = Self::default();
        for attribute in std::mem::take(attributes) {
            let word = attribute.path().get_ident().map(Ident::to_string).unwrap_or_default();
            let text = || {
                attribute.parse_args::<LitStr>().map_err(|_| {
                    Error::new_spanned(&attribute, format!("write this as `#[{word}(\"...\")]`"))
                })
            };
            let is_place = matches!(word.as_str(), "input" | "payload" | "object" | "context");
            let of_result = matches!(word.as_str(), "latest" | "named");
            let had_result = marks.latest || marks.name.is_some();
            if (is_place || of_result) && marks.place.is_some() || is_place && had_result {
                let message = "an argument has one source: keep one of these attributes";
                return Err(Error::new_spanned(&attribute, message));
            }
            match word.as_str() {
                "context" => marks.key = Some(text()?),
                "named" => marks.name = Some(text()?),
                "input" | "payload" | "object" | "latest" => {
                    attribute.meta.require_path_only()?;
                    marks.latest = word == "latest";
                }
                _ => attributes.push(attribute.clone()),
            }
            if is_place {
                marks.place = attribute.path().get_ident().cloned();
            }
        }
        Ok(marks)
    }
}

fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

/// The `T` of `&T`.
fn borrowed(ty: &Type) -> Result<Option<Type>> {
    match ungrouped(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => Err(Error::new_spanned(
            ty,
            "a component cannot change what it reads: take `&`, and return a new result",
        )),
        Type::Reference(reference) => Ok(Some((*reference.elem).clone())),
        _ => Ok(None),
    }
}

fn is_unsized(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Slice(_)) || last_segment(ty).is_some_and(|s| s.ident == "str")
}

fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match ungrouped(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// The `T` of `&T`, `Option<&T>` or `Vec<&T>`.
fn shape(ty: &Type) -> Result<(Type, Amount)> {
    if let Some(inner) = borrowed(ty)? {
        return Ok((inner, Amount::One));
    }
    let text = |ty: &Type| ty.to_token_stream().to_string().replace(' ', "");
    let mut fix = format!("&{}", text(ty));
    if let Some(segment) = last_segment(ty)
        && (segment.ident == "Option" || segment.ident == "Vec")
        && let PathArguments::AngleBracketed(arguments) = &segment.arguments
        && let Some(GenericArgument::Type(item)) = arguments.args.first()
    {
        let amount = if segment.ident == "Vec" { Amount::All } else { Amount::Optional };
        if let Some(inner) = borrowed(item)? {
            return Ok((inner, amount));
        }
        fix = format!("{}<&{}>", segment.ident, text(item));
    }
    Err(Error::new_spanned(ty, format!("a component borrows what it reads: write `{fix}`")))
}

impl Argument {
    pub fn take(role: Role, argument: &mut PatType) -> Result<Self> {
        let Marks { place, key, name, latest } = Marks::take(&mut argument.attrs)?;
        let (ty, span) = (&*argument.ty, argument.ty.span());
        let refuse = |message: &str| Err(Error::new_spanned(&*argument, message));
        let place = place.map(|place| place.to_string());
        match (place.as_deref(), role) {
            (Some("object"), Role::Sink) => {
                return refuse(
                    "a sink is called once a run, so it has no object; ask for `&Output`",
                );
            }
            (Some("object" | "payload"), Role::Initializer) => {
                return refuse("an initializer runs before there is a payload; ask for `#[input]`");
            }
            _ => {}
        }
        if last_segment(ty).is_some_and(|segment| segment.ident == "Results") {
            if latest || name.is_some() || place.as_deref().is_some_and(|place| place != "object") {
                return refuse("narrow a view in the body, with `.latest()` or `.named(\"...\")`");
            }
            return Ok(Self { span, source: Source::View { own: place.is_some() } });
        }
        let (ty, amount) = shape(ty)?;
        let span = ty.span();
        let source = match (place.as_deref(), key, amount) {
            (_, Some(_), Amount::All) => return refuse("a context entry is `&T` or `Option<&T>`"),
            (_, Some(key), _) => Source::Entry { key, ty, optional: amount == Amount::Optional },
            (Some("input"), _, Amount::One) => Source::Input(ty),
            (Some("payload"), _, Amount::One) => Source::Payload(ty),
            (Some(_), _, Amount::One) => Source::Object(ty),
            (Some(place), ..) => {
                return refuse(&format!("the {place} is always there: take it as `&T`"));
            }
            (None, ..) if is_unsized(&ty) => {
                return refuse(
                    "without an attribute this reads a result, which is never a `str` or a slice: \
                     mark it `#[input]`, or ask for the type that the earlier step returns",
                );
            }
            (None, _, Amount::One) if !latest && name.is_none() => Source::Bare(ty),
            (None, ..) => Source::Read { ty, amount, name, latest },
        };
        Ok(Self { span, source })
    }

    pub fn input(&self) -> Option<&Type> {
        match &self.source {
            Source::Input(ty) => Some(ty),
            _ => None,
        }
    }

    /// A statement that declares the argument, and an expression that supplies it.
    pub fn expand(&self, role: Role, position: usize) -> (TokenStream, TokenStream) {
        let span = self.span;
        // Errors in this code should point at the argument, so every token gets its span.
        let role = role.marker().into_iter().map(|mut token| {
            token.set_span(span);
            token
        });
        let role = TokenStream::from_iter(role);
        let (signature, call) = (local("signature"), local("call"));
        let held = local(&format!("argument_{position}"));
        let x = quote_spanned!(span=> ::weirline::__expansion);
        match &self.source {
            Source::Input(ty) => (
                quote_spanned!(span=> #x::declare_input(&mut #signature);),
                quote_spanned!(span=> #x::input::<#ty>(&#call)?),
            ),
            Source::Payload(ty) => (
                quote_spanned!(span=> #x::declare_payload::<#ty>(&mut #signature);),
                quote_spanned!(span=> #x::payload(&#call)?),
            ),
            Source::Object(ty) => (
                quote_spanned!(span=> #x::declare_object::<#ty>(&mut #signature);),
                quote_spanned!(span=> #x::object(&#call)?),
            ),
            Source::Entry { key, ty, optional } => (
                quote_spanned!(span=> #x::declare_entry(&mut #signature, #key);),
                match optional {
                    true => quote_spanned!(span=> #x::optional_entry::<#ty>(&#call, #key)?),
                    false => quote_spanned!(span=> #x::entry::<#ty>(&#call, #key)?),
                },
            ),
            Source::View { own } => (
                quote_spanned!(span=> #x::declare_view::<#role>(&mut #signature, #own);),
                quote_spanned!(span=> #x::view(&#call, #own)),
            ),
            Source::Bare(ty) => (
                quote_spanned!(span=> let #held = #x::Pick::<#ty>::IT.bare().declare::<#role>(&mut #signature);),
                quote!(&*#held.one(&#call)?),
            ),
            Source::Read { ty, amount, name, latest } => {
                let name = match name {
                    Some(name) => quote!(::core::option::Option::Some(#name)),
                    None => quote!(::core::option::Option::None),
                };
                let (amount, supply) = match amount {
                    Amount::One => (quote!(One), quote!(#held.one(&#call)?)),
                    Amount::Optional => (quote!(Optional), quote!(#held.optional(&#call))),
                    Amount::All => (quote!(All), quote!(#held.all(&#call))),
                };
                let declare = quote_spanned! {span=>
                    let #held = #x::declare_read::<#role, #ty>(&mut #signature, #name, #latest, #x::Amount::#amount);
                };
                (declare, supply)
            }
        }
    }
}
