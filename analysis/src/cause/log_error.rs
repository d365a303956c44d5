//! Finds the error that ended a program, among the last lines of its log.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::program::Runtime;
use podmonitor_recording::time::elapsed;

/// The program has outlived an error that is older than this at its end.
const RECENT: Duration = Duration::from_secs(30);
/// Errors this close together are one failure, whose first is the cause of the others.
const ONE_FAILURE: Duration = Duration::from_secs(5);
/// How many lines an exception's message may have.
const LONGEST_MESSAGE: usize = 8;

/// How a line begins, or the one before it, when nothing handled the error.
const UNCAUGHT: [&str; 8] = [
    "Exception: java.lang.OutOfMemoryError thrown from ",
    "Exception in thread ",
    "Unhandled exception",
    "Terminating due to ",
    "FATAL ERROR: ",
    "panic: ",
    "fatal error: ",
    "Out of memory.",
];
/// These only report that another process or thread has failed.
const CONSEQUENCES: [&str; 6] = [
    "HaltServer",
    "BrokenProcessPool",
    "CalledProcessError",
    "ChildFailedError",
    "PoisonError",
    "Any { .. }",
];
const FULL_HEAP: [(&str, Runtime); 6] = [
    // It has too little left to print the error.
    ("OutOfMemoryError thrown from the UncaughtExceptionHandler", Runtime::Jvm),
    ("OutOfMemoryError: Java heap space", Runtime::Jvm),
    ("OutOfMemoryError: GC overhead limit", Runtime::Jvm),
    ("JavaScript heap out of memory", Runtime::Node),
    ("System.OutOfMemoryException", Runtime::Dotnet),
    ("Out of memory.", Runtime::Dotnet),
];

#[derive(Clone, Copy, Debug)]
pub struct LogLine<'a> {
    pub time: Option<Timestamp>,
    pub text: &'a str,
}

/// The likeliest to have ended the program comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Uncaught,
    Logged,
    /// One line that calls itself fatal, in no known format.
    Claimed,
    Handled,
    Consequence,
}

/// Its lines are those of the log, and may hold secrets.
#[derive(Clone, Debug)]
pub struct LogError<'a> {
    /// The error and where it was raised, and the same for its root cause.
    pub lines: Vec<&'a str>,
    rank: Rank,
    time: Option<Timestamp>,
    is_at_the_end: bool,
}

impl<'a> LogError<'a> {
    /// `log` has no empty lines, and the program ended at `end`.
    pub fn find(log: &[LogLine<'a>], end: Timestamp) -> Option<Self> {
        let texts: Vec<_> = log.iter().map(|line| line.text).collect();
        let (mut all, mut index) = (Vec::new(), 0);
        while index < texts.len() {
            let found = traceback(&texts, index)
                .or_else(|| stack_trace(&texts, index))
                .or_else(|| one_line(&texts, index));
            let Some((lines, mut rank, next)) = found else {
                index += 1;
                continue;
            };
            if lines.iter().any(|line| CONSEQUENCES.iter().any(|words| line.contains(words))) {
                rank = Rank::Consequence;
            }
            let time = log[index].time;
            all.push(Self {
                lines,
                rank,
                time,
                is_at_the_end: time.is_none_or(|time| elapsed(time, end) <= ONE_FAILURE),
            });
            index = next;
        }
        let is_within = |span, it: &Self, of: Option<Timestamp>| {
            it.time.zip(of).is_none_or(|(time, of)| elapsed(time, of) <= span)
        };
        all.retain(|it| is_within(RECENT, it, Some(end)));
        let best = all.iter().map(|it| it.rank).min()?;
        all.retain(|it| it.rank == best);
        let last = all.last()?.time;
        all.into_iter().find(|it| is_within(ONE_FAILURE, it, last))
    }

    /// Whether it stands for the failure without the lines around it.
    pub fn is_telling(&self) -> bool {
        self.rank <= Rank::Logged
    }

    /// The runtime, if these are its words for a full heap, and whether those are known to have ended it.
    pub(super) fn full_heap(&self) -> Option<(Runtime, bool)> {
        // A client in Python may quote its server's error.
        let is_own = self.rank < Rank::Handled && !self.lines.iter().any(|line| is_python_frame(line));
        let says = |words: &str| {
            self.lines
                .iter()
                .any(|line| line.contains(words) && (words != "Out of memory." || *line == words))
        };
        let (_, runtime) = FULL_HEAP.iter().find(|(words, _)| is_own && says(words))?;
        Some((*runtime, self.rank == Rank::Uncaught || (self.rank == Rank::Logged && self.is_at_the_end)))
    }
}

/// The lines to show, the rank, and the index of the line after the error.
type Found<'a> = (Vec<&'a str>, Rank, usize);

/// Python's: frames, and then the error. Of a chain, the first and the last count.
fn traceback<'a>(texts: &[&'a str], start: usize) -> Option<Found<'a>> {
    let error_from = |from: usize| {
        texts.get(from).filter(|text| is_python_frame(text))?;
        let end = from + texts[from..].iter().position(|text| !text.starts_with(' '))?;
        Some((texts[from..end].iter().copied().rfind(|text| is_python_frame(text))?, end))
    };
    let first = error_from(start)?;
    let mut last = first;
    while let Some(next) = texts
        .get(last.1 + 1)
        .filter(|text| text.contains("above exception"))
        .and_then(|_| error_from(last.1 + 3))
    {
        last = next;
    }
    let cause = (last != first).then(|| texts[first.1]);
    let before = texts[..start].iter().rev().take(2).find(|text| !text.starts_with("Traceback "));
    let has_gone_on = last.1 + 1 < texts.len();
    let rank = before.filter(|_| has_gone_on).and_then(|text| rank_by_level(text)).unwrap_or(Rank::Uncaught);
    Some((cause.into_iter().chain([last.0, texts[last.1]]).collect(), rank, last.1 + 1))
}

fn is_python_frame(text: &str) -> bool {
    text.trim_start().starts_with("File \"") && text.contains("\", line ")
}

/// That of Java, Node and .NET: the error, frames that begin with `at`, and the same for each cause.
fn stack_trace<'a>(texts: &[&'a str], start: usize) -> Option<Found<'a>> {
    let is_frame = |text: &str| text.starts_with([' ', '\t']) && text.trim_start().starts_with("at ");
    let is_cause =
        |text: &str| ["Caused by: ", "[cause]: "].iter().any(|it| text.trim_start().starts_with(it));
    let first_frame = |from: usize| {
        let mut message = texts.iter().enumerate().skip(from + 1).take(LONGEST_MESSAGE);
        message
            .find(|(_, text)| is_frame(text) || is_header(text))
            .filter(|(_, text)| is_frame(text))
            .map(|(index, _)| index)
    };
    let frame = first_frame(Some(start).filter(|_| is_header(texts[start]))?)?;
    let (mut lines, mut next) = (vec![texts[start], texts[frame]], frame);
    while let Some(text) = texts.get(next).filter(|text| text.starts_with([' ', '\t']) || is_cause(text)) {
        // An indented one is of an exception that was suppressed.
        if is_cause(text) && !text.starts_with('\t') {
            let frame = first_frame(next);
            lines.splice(2.., [*text].into_iter().chain(frame.map(|index| texts[index])));
            next = frame.unwrap_or(next);
        }
        next += 1;
    }
    let before = start.checked_sub(1).map_or("", |index| texts[index]);
    // Node points at the line that threw.
    let is_uncaught = is_uncaught(texts[start]) || before.trim().starts_with('^');
    let rank = if is_uncaught { Some(Rank::Uncaught) } else { rank_by_level(before) };
    Some((lines, rank.unwrap_or(Rank::Logged), next))
}

/// Whether it names an exception's type, as in `java.io.IOException: …` or `TypeError [CODE]: …`.
fn is_header(text: &str) -> bool {
    let is_type = |word: &str| {
        ["Exception", "Error", "Throwable"].iter().any(|end| word.trim_end_matches(':').ends_with(end))
    };
    is_uncaught(text) || text.split_whitespace().take(3).any(is_type)
}

fn is_uncaught(text: &str) -> bool {
    UNCAUGHT.iter().any(|start| text.starts_with(start))
}

/// A panic of Go or Rust, a runtime's last words, or a line that calls itself fatal.
fn one_line<'a>(texts: &[&'a str], start: usize) -> Option<Found<'a>> {
    const FATAL: [&str; 6] =
        ["FATAL", "PANIC:", "CRITICAL", "level=fatal", "\"level\":\"fatal\"", "OutOfMemoryError"];
    let (text, rest) = (texts[start], &texts[start + 1..]);
    let (detail, rank) = if text.starts_with("thread '") && text.contains(" panicked at ") {
        (rest.first().filter(|_| text.ends_with(':')), Rank::Uncaught)
    } else if is_uncaught(text) && !rest.first().is_some_and(|next| next.starts_with("Traceback ")) {
        let is_own_go_frame =
            |text: &&&str| text.starts_with('\t') && text.contains(".go:") && !text.contains("/runtime/");
        (rest.iter().take(40).find(is_own_go_frame), Rank::Uncaught)
    } else if text.starts_with("Error: ") || FATAL.iter().any(|word| text.contains(word)) {
        (None, rank_by_level(text).filter(|it| *it == Rank::Handled).unwrap_or(Rank::Claimed))
    } else {
        return None;
    };
    Some(([text].into_iter().chain(detail.copied()).collect(), rank, start + 1))
}

/// By the line with which a logger introduced the error.
fn rank_by_level(text: &str) -> Option<Rank> {
    let text = text.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    if has(&["exception in worker", "exception in thread"]) {
        Some(Rank::Uncaught)
    } else if has(&["warn", "retry", "ignor"]) {
        Some(Rank::Handled)
    } else {
        has(&["error", "severe"]).then_some(Rank::Logged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line that is only a number moves the clock to that second. The program ends at second 100.
    fn found(log: &str) -> Option<LogError<'_>> {
        let mut second = 100;
        let lines = log.lines().filter_map(|text| {
            let moved = text.parse().map(|time| second = time);
            moved.is_err().then(|| LogLine { time: Timestamp::from_second(second).ok(), text })
        });
        LogError::find(&lines.collect::<Vec<_>>(), Timestamp::from_second(100).unwrap())
    }

    fn python(before: &str, error: &str) -> String {
        format!(
            "{before}\nTraceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    f()\n  File \"b.py\", line 2, in f\n    g()\n{error}\n"
        )
    }

    #[test]
    fn each_language_gives_its_error_and_where_it_was_raised() {
        let java = "Exception in thread \"main\" java.lang.IllegalStateException: no start\n\tat A.main(A.java:3)\n\
            Caused by: java.io.UncheckedIOException: two\nlines\n\tat B.f(B.java:4)\n\t... 1 more\n\
            Caused by: java.net.ConnectException: refused\n\tat C.g(C.java:5)\n\t... 2 more\nbye";
        let node = "/a.js:1\nnull.x\n     ^\nTypeError: Cannot read properties of null\n    at f (/a.js:1:6)\n    at g (node:vm:1:1)\nNode.js v18";
        let go = "panic: runtime error: index out of range\ngoroutine 1 [running]:\npanic()\n\t/go/src/runtime/panic.go:8\nmain.f()\n\t/a/main.go:7 +0x1d";
        let rust = "thread 'main' panicked at src/main.rs:2:5:\nno config\nstack backtrace:\n   0: f\n      at ./src/main.rs:2:5";
        let chain = python("starting", "KeyError: 'URL'")
            + &python("During handling of the above exception, another exception occurred:", "Unset: URL");
        for (log, expected) in [
            (java, &["IllegalStateException", "A.java:3", "ConnectException", "C.java:5"][..]),
            (node, &["TypeError", "at f"]),
            (go, &["index out of range", "main.go:7"]),
            (rust, &["panicked", "no config"]),
            (&chain, &["KeyError", "b.py", "Unset"]),
            ("  File \"a.py\", line 1\n    (\n    ^\nSyntaxError: never closed", &["a.py", "SyntaxError"]),
            ("LOG: starting\nFATAL:  no data directory\nLOG: shut down", &["no data directory"]),
        ] {
            let lines = found(log).unwrap().lines;
            assert!(
                lines.len() == expected.len()
                    && lines.iter().zip(expected).all(|(line, part)| line.contains(part)),
                "{lines:#?}"
            );
        }
        assert!(found("0 errors\nall is well\n\tat last").is_none());
    }

    #[test]
    fn what_was_handled_or_only_follows_is_not_the_error() {
        let real = python("listening", "KeyError: 'URL'");
        for log in [
            python("[ERROR] Exception in worker process", "KeyError: 'URL'")
                + &python("[INFO] Worker exiting", "gunicorn.errors.HaltServer: 3"),
            python("WARNING no cache", "OSError: refused") + &real,
            python("ERROR in a request", "ValueError: bad") + &real,
            format!("80\n{}99\n{real}", python("a thread", "OSError: earlier")),
            python("ERROR in a request", "ValueError: bad") + &python("  warnings.warn(", "KeyError: 'URL'"),
            real.clone() + &python("closing", "RuntimeError: not started"),
        ] {
            assert_eq!(found(&log).unwrap().lines[1], "KeyError: 'URL'", "{log}");
        }
        assert!(found(&format!("10\n{real}")).is_none());
    }

    #[test]
    fn only_a_heap_that_was_full_at_the_end_counts() {
        let java = |message: &str| format!("java.lang.OutOfMemoryError: {message}\n\tat A.f(A.java:1)\n");
        let crash = "Exception in thread \"main\" java.lang.NullPointerException\n\tat A.main(A.java:2)";
        for (log, runtime) in [
            ("Terminating due to java.lang.OutOfMemoryError: Java heap space".to_owned(), Some(Runtime::Jvm)),
            (format!("Exception in thread \"main\" {}", java("Java heap space")), Some(Runtime::Jvm)),
            (
                "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory\n 1: 0x7f"
                    .to_owned(),
                Some(Runtime::Node),
            ),
            ("Exception: java.lang.OutOfMemoryError thrown from the UncaughtExceptionHandler in thread \"main\"".to_owned(), Some(Runtime::Jvm)),
            ("WARN caught java.lang.OutOfMemoryError: Java heap space".to_owned(), None),
            (python("asking", "QueryError: java.lang.OutOfMemoryError: Java heap space"), None),
            (java("unable to create native thread"), None),
            (java("Java heap space") + crash, None),
            (format!("WARN will retry\n{}", java("Java heap space")), None),
        ] {
            assert_eq!(found(&log).unwrap().full_heap(), runtime.map(|it| (it, true)), "{log}");
        }
        assert_eq!(
            found(&format!("80\n{}", java("Java heap space"))).unwrap().full_heap(),
            Some((Runtime::Jvm, false))
        );
    }
}
