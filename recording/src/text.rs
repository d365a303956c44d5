//! Text that comes from outside, made safe for a log line or a terminal.

/// The most bytes of outside text that a record keeps.
const LONGEST: usize = 1024;

/// `text` on one line, with no terminal escape or change of direction left in it, and cut to about 1 kB.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len().min(LONGEST));
    for c in text.chars() {
        if safe.len() >= LONGEST {
            safe.push('…');
            break;
        }
        if c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_breaks_and_escapes_become_visible() {
        assert_eq!(printable("a\r\nb\x1b[2J\u{9b}\u{202e}é"), r"a\r\nb\u{1b}[2J\u{9b}\u{202e}é");
    }

    #[test]
    fn long_text_is_cut() {
        assert_eq!(printable(&"x".repeat(5000)), format!("{}…", "x".repeat(LONGEST)));
    }
}
