//! What a command prints: words for a person, or one JSON document for a program.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};
use writgate_domain::text::printable;
use writgate_engine::Error;

use crate::failure::{Exit, Failure};
use crate::show;

/// Work that ends sooner than this shows no progress, and starts no thread to draw it.
const QUIET_START: Duration = Duration::from_millis(400);

pub struct Output {
    is_json: bool,
}

impl Output {
    pub fn new(wants_json: bool) -> Self {
        Self { is_json: wants_json || !stdout().is_terminal() }
    }

    /// Words that are not the result. They stay off the standard output when that holds a document.
    pub fn say(&self, words: impl Display) {
        if self.is_json { aside(words) } else { print(words) }
    }

    pub fn success(&self, data: impl Serialize, words: impl Display) {
        if self.is_json { document(json!(data), None) } else { print(words) }
    }

    pub fn failure(&self, error: &anyhow::Error) -> ExitCode {
        let Some(failure) = Failure::within(error) else {
            // A server's log is its standard error, so the cause goes there whatever the form.
            aside(format_args!("error: {error:#}"));
            let is_setting = matches!(error.downcast_ref(), Some(Error::Setting(_)));
            let code = if is_setting { "SETTING_INVALID" } else { "COMMAND_FAILED" };
            let hint = "Fix the cause, and run the command again.";
            return self.end(&Failure::new(Exit::Failed, code, format!("{error:#}"), hint));
        };
        match &failure.result {
            _ if self.is_json => {}
            Some(result) => print(&result.1),
            // A file's faults come wrapped in its name.
            None => aside(show::failure(&failure, &error.to_string())),
        }
        self.end(&failure)
    }

    /// Also for `--help` and `--version`, which the parser reports as errors.
    pub fn wrong_usage(&self, error: &clap::Error) -> ExitCode {
        let _ = error.print();
        if !error.use_stderr() {
            return ExitCode::SUCCESS;
        }
        self.end(&Failure::new(Exit::WrongUsage, "USAGE", error.to_string().trim(), "Run it with --help."))
    }

    fn end(&self, failure: &Failure) -> ExitCode {
        if self.is_json {
            document(failure.result.as_ref().map(|result| result.0.clone()).unwrap_or_default(), Some(failure));
        }
        ExitCode::from(failure.exit as u8)
    }
}

fn document(data: Value, error: Option<&Failure>) {
    let _ = writeln!(stdout(), "{}", json!({"ok": error.is_none(), "data": data, "error": error}));
}

fn print(words: impl Display) {
    let _ = writeln!(stdout(), "{}", printable(&words.to_string()));
}

/// Words on the standard error, for a person who is watching.
pub fn aside(words: impl Display) {
    let _ = writeln!(stderr(), "{}", printable(&words.to_string()));
}

/// A file that is the command's result, in any form of output. A full disk is an error; a closed pipe is not.
pub fn print_file(text: &str) -> std::io::Result<()> {
    match stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Shows a spinner while `work` lasts, if the standard error is a terminal.
pub async fn with_progress<T>(doing: impl Display, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(QUIET_START, &mut work).await {
        return done;
    }
    let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}").expect("the template is fixed");
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_message(printable(&doing.to_string()))
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    work.await
}
