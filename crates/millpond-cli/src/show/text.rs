//! Other people's text, made safe for a terminal.

/// Control characters, and those that are invisible, break a line or turn its direction.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// Spells out hidden characters, as `\n` or `\u{1b}`. Doing it twice changes nothing more.
pub(crate) fn printable(text: &str) -> String {
    let spell = |c: char| if is_hidden(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// The same value and a newline, with the hidden characters that JSON allows in a string escaped.
pub(crate) fn printable_json(json: &str) -> String {
    let spell = |c: char| match c {
        '\u{7f}'.. if is_hidden(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    json.trim().chars().map(spell).collect::<String>() + "\n"
}

/// One word of a POSIX shell command.
pub(crate) fn shell_word(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_alphanumeric() || "-_./:=".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\u{1b}[2J\n\u{7f}\u{9b}\u{202e}";

    #[test]
    fn hidden_characters_are_spelt_out_once() {
        let shown = printable(HOSTILE);
        assert_eq!(shown, r"é\u{1b}[2J\n\u{7f}\u{9b}\u{202e}");
        assert_eq!(printable(&shown), shown);
    }

    #[test]
    fn escaped_json_keeps_its_value() {
        let shown = printable_json(&serde_json::Value::from(HOSTILE).to_string());
        assert!(!shown.trim_end().contains(is_hidden), "{shown:?}");
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), HOSTILE);
    }

    #[test]
    fn a_suggested_word_means_only_itself_to_a_shell() {
        assert_eq!(shell_word("order-query"), "order-query");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
