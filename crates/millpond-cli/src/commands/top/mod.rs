//! `millpond top [POOL]`
//!
//! One thread reads keys and another fetches. Both send to the main thread, which only draws, so
//! a service that hangs holds up nothing else.

mod app;
mod feed;
mod screen;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{panic, thread};

use clap::Args;
use ratatui::crossterm::event::{self, Event};

use crate::client::Client;
use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::Report;
use crate::show::Page;
use app::App;
use feed::{Feed, Snapshot};
use screen::Screen;

/// From one answer to the next request. The service samples no faster.
const REFRESH: Duration = Duration::from_secs(1);
/// The longest that a signal goes unnoticed.
const WAKE: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
pub(crate) struct Top {
    /// The pool or limiter to open in detail
    #[arg(value_parser = super::name)]
    pool: Option<String>,
}

enum News {
    Input(io::Result<Event>),
    Fetched(Result<Box<Snapshot>, Failure>),
}

impl Top {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        if options.json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            let pool = self.pool.as_deref();
            let words = [Some("status"), pool, options.json.then_some("--json")];
            let status = options.suggest(&words.into_iter().flatten().collect::<Vec<_>>());
            let cause = if options.json { "top has no JSON form" } else { "top needs a terminal" };
            return Err(Failure::usage(cause).hint(format!("use `{status}`")));
        }
        watch(Feed::new(Client::new(options)?), App::new(self.pool))?;
        Ok(Report::new(Page::default(), "null"))
    }
}

/// The two threads are not waited for: either may be blocked, and they end with the process.
fn watch(feed: Feed, mut app: App) -> Result<(), Failure> {
    let mut screen = Screen::open().map_err(no_terminal)?;
    let (sender, inbox) = mpsc::channel();
    let (focus, keys) = (mpsc::channel(), sender.clone());
    let opened = app.opened.clone();
    let mut threads = vec![
        thread::spawn(move || while keys.send(News::Input(event::read())).is_ok() {}),
        thread::spawn(move || fetch(feed, opened, &focus.1, &sender)),
    ];
    while !app.has_quit && !screen.is_signalled() {
        // Only a panic ends one, and its hook has already given the terminal back.
        if let Some(ended) = threads.extract_if(.., |thread| thread.is_finished()).next() {
            return ended.join().map_err(|panic| panic::resume_unwind(panic));
        }
        screen.draw(|frame| view::draw(frame, &mut app, Instant::now())).map_err(no_terminal)?;
        let opened = app.opened.clone();
        for news in inbox.recv_timeout(WAKE).into_iter().chain(inbox.try_iter()) {
            match news {
                News::Fetched(answer) => app.receive(answer, Instant::now())?,
                News::Input(event) => {
                    if let Some(key) = event.map_err(no_terminal)?.as_key_press_event() {
                        app.press(key);
                    }
                }
            }
        }
        if app.opened != opened {
            let _ = focus.0.send(app.opened.clone());
        }
    }
    Ok(())
}

/// Each second, and at once when another pool is opened.
fn fetch(
    mut feed: Feed,
    mut opened: Option<String>,
    focus: &mpsc::Receiver<Option<String>>,
    out: &Sender<News>,
) {
    while out.send(News::Fetched(feed.fetch(opened.as_deref()))).is_ok() {
        match focus.recv_timeout(REFRESH) {
            Ok(first) => opened = focus.try_iter().last().unwrap_or(first),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn no_terminal(error: io::Error) -> Failure {
    Failure::new(Exit::Refused, "io", format!("cannot use the terminal: {error}"))
}
