//! What is drawn from a real registry, fetched through its admin API.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::Parser;
use millpond::{ManualClock, Pool};
use millpond_ops::{Admin, Change, Registry};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Color;
use tempfile::TempDir;

use super::{App, Feed, view};
use crate::args::Cli;
use crate::client::Client;
use crate::failure::{Exit, Failure};

const PATIENCE: Duration = Duration::from_secs(60);
const CONFIG: &str = "[pools.emails]\nthreads = 1\n[pools.orders]\nthreads = 1\n\
                      queue_capacity = 10\n[limiters.db]\nconcurrency = 2\n";

struct Desk {
    registry: Registry,
    feed: Feed,
    app: App,
    now: Instant,
    file: PathBuf,
    _folder: TempDir,
}

fn feed(admin: Admin) -> Feed {
    let address = admin.listen(([127, 0, 0, 1], 0).into()).unwrap().to_string();
    let cli = Cli::parse_from(["millpond", "top", "--url", &address, "--timeout", "1m"]);
    Feed::new(Client::new(&cli.options).unwrap())
}

impl Desk {
    fn new(config: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("millpond.toml");
        fs::write(&file, config).unwrap();
        let registry =
            Registry::builder().file(&file).clock(&ManualClock::default()).build().unwrap();
        let feed = feed(Admin::new(&registry));
        Self { registry, feed, app: App::new(None), now: Instant::now(), file, _folder: folder }
    }

    fn try_refresh(&mut self) -> Result<(), Failure> {
        self.app.receive(self.feed.fetch(self.app.opened.as_deref()), self.now)
    }

    fn after(&mut self, seconds: usize) -> &mut Self {
        (0..seconds).for_each(|_| self.registry.tick());
        self.try_refresh().unwrap();
        self
    }

    fn press(&mut self, key: KeyCode) -> &mut Self {
        self.app.press(key.into());
        self
    }

    /// Blocks the thread of `orders`, with nine tasks behind it, until the sender is dropped.
    fn stall(&self, id: &str) -> mpsc::Sender<()> {
        let ((release, gate), (entered, inside)) = (mpsc::channel(), mpsc::channel());
        let orders = self.registry.pool("orders").unwrap();
        let task = move || {
            entered.send(()).unwrap();
            gate.recv().unwrap_or_default()
        };
        orders.task("charge").id(id.to_owned()).execute(task).unwrap();
        inside.recv_timeout(PATIENCE).unwrap();
        (0..9).for_each(|_| orders.task("refund").execute(|| ()).unwrap());
        release
    }

    fn buffer(&mut self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| view::draw(frame, &mut self.app, self.now)).unwrap().buffer.clone()
    }

    /// The screen's text, with each run of spaces as one.
    #[track_caller]
    fn shows(&mut self, (width, height): (u16, u16), parts: &[&str]) -> String {
        let buffer = self.buffer(width, height);
        let rows = buffer.content.chunks(width.into()).map(|row| {
            let text: String = row.iter().map(|cell| cell.symbol()).collect();
            text.split_whitespace().collect::<Vec<_>>().join(" ") + "\n"
        });
        let text: String = rows.collect();
        parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
        text
    }
}

const USUAL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (160, 90);

#[test]
fn the_worst_comes_first_and_the_selection_follows_its_pool() {
    let mut desk = Desk::new(CONFIG);
    desk.after(1).shows(USUAL, &["1m\n> emails unused", "\ndb unused", "q quit", "in force"]);
    let _release = desk.stall("7");
    let worst =
        ["1m\norders stalled 1/1 9/10", "\n> emails", "█", "ALERT (critical) stall on orders"];
    desk.after(40).shows(USUAL, &worst);
    desk.press(KeyCode::Up).shows(USUAL, &["> orders", "What to do:", "1 in trouble"]);
}

#[test]
fn the_detail_has_the_diagnosis_charts_tasks_and_changes() {
    let mut desk = Desk::new(CONFIG);
    let _release = desk.stall("order-7");
    desk.after(40).press(KeyCode::Enter).shows(USUAL, &["orders: stalled", "not arrived yet"]);
    let change = Change::to("orders").set("queue_capacity", 20).author("ada").reason("sale");
    desk.registry.apply(change.guard(Duration::from_secs(30))).unwrap();
    desk.registry.pool("orders").unwrap().task("refund").execute(|| ()).unwrap();
    desk.after(2).shows(LARGE, &["orders: stalled", "What to do:", "Guard: watching, 2s of 30s"]);
    desk.shows(
        LARGE,
        &["Tasks • in 0/s ⠤ goodput 0/s", "alive 1", "queued 10", "10/s", "-1m", "Wait"],
    );
    desk.shows(
        LARGE,
        &["Run none measured", "\nrefund 0 ", "SUBMITTED FROM\ncharge order-7", file!()],
    );

    desk.shows(USUAL, &["lines below"]);
    let end = ["Revision 2: set by ada", "queue_capacity 10 → 20", "reason: sale", "Esc back"];
    assert!(!desk.press(KeyCode::End).shows(USUAL, &end).contains("below"));
    desk.press(KeyCode::Up).shows(USUAL, &["1 line below"]);
    desk.press(KeyCode::Esc).shows(USUAL, &["> orders stalled"]);
}

#[test]
fn having_no_data_is_said_in_words() {
    let mut desk = Desk::new("[defaults]\nthreads = 1\n");
    desk.shows(USUAL, &["Connecting"]);
    desk.after(0).press(KeyCode::Enter).shows(USUAL, &["no pool and no limiter"]);
    let mut desk = Desk::new(CONFIG);
    desk.after(0).shows(USUAL, &["emails no data yet"]);
    desk.press(KeyCode::Enter).after(0).shows(USUAL, &["nothing to chart"]);
    fs::write(&desk.file, "[pools.orders]\nthreads = 1\n").unwrap();
    desk.after(5).shows(USUAL, &["no longer has emails"]);
    desk.press(KeyCode::Esc).shows(USUAL, &["> orders"]);
}

#[test]
fn a_failing_config_shows_its_cause() {
    let mut desk = Desk::new(CONFIG);
    fs::write(&desk.file, "[pools.orders]\nthreds = 1\n").unwrap();
    desk.after(5).shows(LARGE, &["is FAILING", "threds"]);
}

#[test]
fn old_figures_stay_and_are_marked_stale_until_an_answer_comes() {
    let mut desk = Desk::new(CONFIG);
    desk.after(1).now += Duration::from_secs(9);
    desk.shows(USUAL, &["STALE for 9s: the service is slow", "orders unused"]);

    let lost = Failure::new(Exit::Unreachable, "unreachable", "");
    desk.app.receive(Err(lost), desk.now).unwrap();
    desk.shows(USUAL, &["STALE for 9s: the connection is lost", "orders unused"]);

    desk.feed = feed(Admin::new(&desk.registry).token("a-token-that-top-does-not-have"));
    desk.after(1).shows(USUAL, &["STALE for 9s", "Check MILLPOND_TOKEN", "orders unused"]);

    desk.feed = feed(Admin::new(&desk.registry));
    assert!(!desk.after(1).shows(USUAL, &[]).contains("STALE"));
}

#[test]
fn a_wrong_name_or_token_at_the_start_is_an_error() {
    let mut desk = Desk::new(CONFIG);
    desk.app = App::new(Some("ordrs".to_owned()));
    assert_eq!(desk.try_refresh().unwrap_err().exit, Exit::Refused);
    desk.feed = feed(Admin::new(&desk.registry).token("a-token-that-top-does-not-have"));
    assert_eq!(desk.try_refresh().unwrap_err().exit, Exit::Denied);
}

#[test]
fn the_selection_stays_in_sight_among_many_pools() {
    let name = |n| format!("a-name-that-is-far-too-long-for-the-table-{n:02}");
    let config: String = (0..40).map(|n| format!("[pools.{}]\nthreads = 1\n", name(n))).collect();
    let mut desk = Desk::new(&config);
    // Five refreshes give each its turn at a sparkline.
    (0..5).for_each(|_| _ = desk.after(1));
    let text = desk.press(KeyCode::End).shows(USUAL, &["(40 of 40)"]);
    let selected = text.lines().find(|line| line.starts_with('>')).unwrap();
    assert!(selected.contains("-39 unused") && selected.contains('▁'), "{text}");
}

#[test]
fn users_text_is_spelt_out_and_any_size_can_be_drawn() {
    let mut desk = Desk::new(CONFIG);
    let pool = Pool::builder("订单\u{202e}").threads(1).build().unwrap();
    desk.registry.register(&pool).unwrap();
    let _release = desk.stall("a\u{1b}[2J\nb");
    desk.after(40).shows(LARGE, &[r"\u{202e}"]);
    desk.shows((20, 3), &["Too small"]);
    for key in [KeyCode::Esc, KeyCode::Enter] {
        desk.press(key).after(0);
        for width in [0, 1, 29, 30, 41, 79, 250] {
            for height in [0, 1, 5, 6, 7, 24] {
                let buffer = desk.buffer(width, height);
                assert!(!buffer.content.iter().any(|c| c.symbol().contains(char::is_control)));
            }
        }
    }
    desk.shows(LARGE, &[r"charge a\u{1b}[2J\nb"]);
}

#[test]
fn without_colour_the_rest_of_the_style_stays() {
    let mut desk = Desk::new(CONFIG);
    let _release = desk.stall("7");
    let coloured = desk.after(40).buffer(80, 24);
    let mut plain = coloured.clone();
    view::remove_colour(&mut plain);
    assert_ne!(plain, coloured);
    for (plain, coloured) in plain.content.iter().zip(&coloured.content) {
        assert_eq!((plain.fg, plain.modifier), (Color::Reset, coloured.modifier));
    }
}

#[test]
fn q_and_ctrl_c_quit_before_any_answer() {
    let ctrl_c = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    for (key, quits) in
        [(KeyCode::Char('q').into(), true), (ctrl_c, true), (ctrl_c.code.into(), false)]
    {
        let mut app = App::new(None);
        app.press(key);
        assert_eq!(app.has_quit, quits, "{key:?}");
    }
}
