//! Reads a connection string in either of the forms that `psql` takes. No error here quotes a value.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use percent_encoding::percent_decode_str;

/// By libpq's names. `host` and `port` are lists, joined by commas.
pub(super) type Parameters = BTreeMap<String, String>;

pub(super) fn parse(text: &str) -> Result<Parameters, &'static str> {
    let text = text.trim();
    let mut parameters = match text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")) {
        Some(rest) => parse_url(rest)?,
        None => parse_pairs(text).ok_or("it should begin with postgres://")?,
    };
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

fn parse_url(mut rest: &str) -> Result<Parameters, &'static str> {
    let mut parameters = Parameters::new();
    if let Some((login, after)) = rest.split_once('@')
        && !is_within_query(login)
    {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        parameters.insert("user".into(), decode(user)?);
        parameters.insert("password".into(), decode(password)?);
        rest = after;
    }
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, database) = rest.split_once('/').unwrap_or((rest, ""));
    parameters.insert("dbname".into(), decode(database)?);

    let mut hosts = Vec::new();
    let mut ports = Vec::new();
    for address in addresses.split(',') {
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port),
            _ => (address, ""),
        };
        hosts.push(decode(host.trim_matches(['[', ']']))?);
        ports.push(port);
    }
    parameters.insert("host".into(), hosts.join(","));
    parameters.insert("port".into(), ports.join(","));

    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').ok_or("a parameter after the `?` has no `=`")?;
        parameters.insert(decode(key)?, decode(value)?);
    }
    Ok(parameters)
}

/// Whether an `@` after this text is in a parameter, as in `host/game?user=me@example`.
fn is_within_query(before: &str) -> bool {
    before.split_once('?').is_some_and(|(address, query)| address.contains('/') && query.contains('='))
}

fn decode(text: &str) -> Result<String, &'static str> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| "a `%` in it does not make UTF-8; write it as %25")?.into())
}

/// `host=localhost password='two words'`
fn parse_pairs(text: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    let mut rest = text.chars().peekable();
    while rest.peek().is_some() {
        let key: String = std::iter::from_fn(|| rest.next_if(|&c| c.is_ascii_alphabetic() || c == '_')).collect();
        skip_spaces(&mut rest);
        rest.next_if_eq(&'=')?;
        skip_spaces(&mut rest);
        parameters.insert(key, parse_value(&mut rest)?);
        skip_spaces(&mut rest);
    }
    Some(parameters)
}

fn parse_value(rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let is_quoted = rest.next_if_eq(&'\'').is_some();
    let mut value = String::new();
    loop {
        match rest.next() {
            None if is_quoted => return None,
            None => return Some(value),
            Some('\\') => value.extend(rest.next()),
            Some('\'') if is_quoted => return Some(value),
            Some(space) if space.is_whitespace() && !is_quoted => return Some(value),
            Some(other) => value.push(other),
        }
    }
}

fn skip_spaces(rest: &mut Peekable<Chars<'_>>) {
    while rest.next_if(|c| c.is_whitespace()).is_some() {}
}
