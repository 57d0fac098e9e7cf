//! A receiver that answers each request when and as the test says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value as Json;

use super::{PATIENCE, eventually};

pub(super) struct Mock {
    listener: TcpListener,
    pub(super) url: String,
}

pub(super) struct Request {
    pub(super) target: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: String,
    pub(super) json: Json,
    stream: TcpStream,
}

impl Mock {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { url: format!("http://{}/hush?key=hush", listener.local_addr().unwrap()), listener }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.listener.accept().is_err()
    }

    #[track_caller]
    pub(super) fn next(&self) -> Request {
        let (stream, _) = eventually(|| self.listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut reader = BufReader::new(&stream);
        let mut lines =
            reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let target = lines.next().unwrap().split(' ').nth(1).unwrap().to_owned();
        let headers: BTreeMap<_, _> = lines
            .map(|line| {
                line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned())).unwrap()
            })
            .collect();
        let mut body = String::new();
        reader.take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
        Request { target, headers, json: serde_json::from_str(&body).unwrap(), body, stream }
    }
}

impl Request {
    /// `head` is a status, perhaps with headers after it.
    pub(super) fn answer(mut self, head: &str, body: &str) -> Self {
        let length = body.len();
        let answer = format!(
            "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(answer.as_bytes()).unwrap();
        self
    }

    /// As every service would.
    pub(super) fn accept(self) -> Self {
        self.answer("200 OK", r#"{"errcode": 0, "code": 0}"#)
    }

    /// What a chat service would show.
    pub(super) fn text(&self) -> &str {
        let places = ["/text", "/text/content", "/content/text"];
        places.iter().find_map(|place| self.json.pointer(place)?.as_str()).unwrap()
    }

    pub(super) fn query(&self, key: &str) -> &str {
        let mut pairs = self.target.split(['?', '&']).filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| *name == key).unwrap().1
    }
}
