//! A mock on loopback that answers as S3 and as a NameNode, to inject faults. Real stores are in tests/interop.
//!
//! It holds the directory `logs` with the files of [`NAMES`], and lists one file a page.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use serde_json::{Value, json};

use crate::app::{TestApp, eventually};

pub(crate) const NAMES: [&str; 3] = ["a", "b", "c"];
pub(crate) const CONTENT: &str = "one\ntwo\nthree\n";

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// This status and body instead of the right ones.
    Answer(u16, String),
    /// The same, with these header lines.
    AnswerWith(u16, String, String),
    /// The right answer, with one more header line.
    Header(String),
    Redirect(String),
    /// Says nothing until the client hangs up, or the store is released.
    Stall,
    /// Hangs up without an answer.
    HangUp,
    /// Hangs up half way through the body.
    CutBody,
    /// Hangs up after this many bytes of the body.
    CutAfter(usize),
    /// Waits this long before each byte of the body.
    Trickle(Duration),
}

impl Fault {
    pub(crate) fn remote_exception(status: u16, exception: &str, message: &str) -> Self {
        Self::Answer(status, json!({"RemoteException": {"exception": exception, "message": message}}).to_string())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) query: HashMap<String, String>,
    pub(crate) is_head: bool,
    /// The header lines, with their names in lower case.
    pub(crate) headers: Vec<String>,
    range: Option<(usize, usize)>,
}

impl Request {
    pub(crate) fn is_later_page(&self) -> bool {
        self.query.contains_key("continuation-token") || self.query.contains_key("startafter")
    }

    pub(crate) fn is_read(&self) -> bool {
        self.range.is_some() || self.op() == "OPEN"
    }

    pub(crate) fn is_listing(&self) -> bool {
        self.query.contains_key("list-type") || self.query.contains_key("comp")
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub(crate) fn op(&self) -> &str {
        self.query.get("op").map_or("", String::as_str)
    }
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    requests: Vec<Request>,
    stalled: usize,
    released: bool,
}

pub(crate) struct FaultyStore {
    pub(crate) address: String,
    state: Arc<Mutex<State>>,
}

impl FaultyStore {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = store.state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(connection, &state));
            }
        });
        store
    }

    /// Replaces the rule that picks a fault for each request, and forgets the requests so far.
    pub(crate) fn inject(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        let mut state = self.state.lock().unwrap();
        state.rule = Some(Box::new(rule));
        state.requests.clear();
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// How many clients are still waiting on a [`Fault::Stall`].
    pub(crate) fn stalled(&self) -> usize {
        self.state.lock().unwrap().stalled
    }
}

/// A NameNode that answers nothing until it is released, to hold a job in its listing.
pub(crate) struct StalledStore {
    pub(crate) prefix: String,
    store: FaultyStore,
}

impl StalledStore {
    pub(crate) fn start() -> Self {
        let store = FaultyStore::start();
        store.inject(|_| Some(Fault::Stall));
        Self { prefix: format!("webhdfs://{}/", store.address), store }
    }

    /// A server that may read this store.
    pub(crate) fn app(&self, flags: &[&str]) -> TestApp {
        TestApp::with(&[&["--allow", &self.prefix], flags].concat())
    }

    /// Once released, it plans as splits of 100, 100 and 50 bytes.
    pub(crate) fn spec(&self) -> Value {
        json!({"inputs": [format!("{}file", self.prefix)], "conf": {"splitplan.hdfs.block.locations": false}})
    }

    pub(crate) fn release(&self) {
        self.store.state.lock().unwrap().released = true;
    }

    /// Returns once exactly `requests` are being held.
    pub(crate) async fn holds(&self, requests: usize) {
        eventually(async || (self.store.stalled() == requests).then_some(())).await;
    }
}

/// Whether the client is still there when the store is released.
fn outlasts_stall(connection: &TcpStream, state: &Mutex<State>) -> bool {
    state.lock().unwrap().stalled += 1;
    connection.set_read_timeout(Some(Duration::from_millis(10))).unwrap();
    let is_waiting = || {
        let is_silence = |kind| matches!(kind, ErrorKind::WouldBlock | ErrorKind::Interrupted);
        connection.peek(&mut [0]).is_err_and(|error| is_silence(error.kind()))
    };
    while !state.lock().unwrap().released && is_waiting() {}
    let mut state = state.lock().unwrap();
    state.stalled -= 1;
    state.released
}

fn serve(mut connection: TcpStream, state: &Mutex<State>) {
    let Some(request) = read_request(&connection) else { return };
    let fault = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        state.rule.as_mut().and_then(|rule| rule(&request))
    };
    let (status, mut headers, body) = match fault.clone() {
        Some(Fault::Answer(status, body)) => (status, String::new(), body),
        Some(Fault::AnswerWith(status, headers, body)) => (status, format!("{headers}\r\n"), body),
        Some(Fault::Redirect(target)) => (307, format!("Location: {target}\r\n"), String::new()),
        Some(Fault::HangUp) => return,
        Some(Fault::Stall) if !outlasts_stall(&connection, state) => return,
        _ if request.path.starts_with("/webhdfs/v1") => (200, String::new(), as_namenode(&request)),
        _ => as_s3(&request),
    };
    if let Some(Fault::Header(line)) = &fault {
        headers.extend([line, "\r\n"]);
    }
    let sent = match fault {
        _ if request.is_head => 0,
        Some(Fault::CutBody) => body.len() / 2,
        Some(Fault::CutAfter(bytes)) => bytes.min(body.len()),
        _ => body.len(),
    };
    let head = format!("HTTP/1.1 {status} Mock\r\nConnection: close\r\nContent-Length: {}\r\n{headers}", body.len());
    if let Some(Fault::Trickle(pause)) = fault {
        let _ = connection.write_all(format!("{head}\r\n").as_bytes());
        for byte in body[..sent].bytes() {
            std::thread::sleep(pause);
            let _ = connection.write_all(&[byte]);
        }
        return;
    }
    let _ = connection.write_all(format!("{head}\r\n{}", &body[..sent]).as_bytes());
}

fn read_request(connection: &TcpStream) -> Option<Request> {
    let lines: Vec<_> =
        BufReader::new(connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let url = Url::parse(&format!("http://mock{}", lines.first()?.split(' ').nth(1)?)).ok()?;
    let range = lines.iter().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
    Some(Request {
        path: url.path().into(),
        query: url.query_pairs().into_owned().collect(),
        headers: lines[1..].to_vec(),
        is_head: lines[0].starts_with("HEAD"),
        range: range.map(|(first, last)| (first.parse().unwrap(), last.parse().unwrap())),
    })
}

/// The file that follows `after`, and how many follow that one.
fn page(after: Option<&String>) -> (&'static str, usize) {
    let index = after.map_or(0, |after| NAMES.iter().position(|name| name == after).unwrap() + 1);
    (NAMES[index], NAMES.len() - index - 1)
}

/// The page of `page_keys` that S3 would give of the sorted `keys`, for a flat listing.
pub(crate) fn s3_page(keys: &[String], page_keys: usize, request: &Request) -> Fault {
    let text = |name: &str| request.query.get(name).cloned().unwrap_or_default();
    let (prefix, after) = (text("prefix"), text("continuation-token").max(text("start-after")));
    let mut left = keys.iter().filter(|key| key.starts_with(&prefix) && **key > after);
    let page: Vec<_> = left.by_ref().take(page_keys).collect();
    s3_answer(&page, left.next().and(page.last()).map(|last| last.as_str()))
}

pub(crate) fn s3_answer(keys: &[impl AsRef<str>], next: Option<&str>) -> Fault {
    let rest = "<Size>14</Size><ETag>\"v1\"</ETag><LastModified>2026-03-01T09:30:00Z</LastModified>";
    let mut parts: Vec<_> =
        keys.iter().map(|key| format!("<Contents><Key>{}</Key>{rest}</Contents>", key.as_ref())).collect();
    parts.extend(next.map(|token| format!("<NextContinuationToken>{token}</NextContinuationToken>")));
    Fault::Answer(200, format!("<ListBucketResult>{}</ListBucketResult>", parts.concat()))
}

fn as_s3(request: &Request) -> (u16, String, String) {
    let length = CONTENT.len();
    if request.query.contains_key("list-type") {
        let (name, left) = page(request.query.get("continuation-token"));
        let more = format!("<IsTruncated>true</IsTruncated><NextContinuationToken>{name}</NextContinuationToken>");
        let object = format!(
            "<Key>logs/{name}</Key><Size>{length}</Size><ETag>\"v1\"</ETag><LastModified>2026-03-01T09:30:00Z</LastModified>"
        );
        let more = if left > 0 { &more } else { "" };
        return (
            200,
            String::new(),
            format!("<ListBucketResult><Contents>{object}</Contents>{more}</ListBucketResult>"),
        );
    }
    let Some((first, last)) = request.range else { return (404, String::new(), String::new()) };
    let headers = format!(
        "ETag: \"v1\"\r\nLast-Modified: Sun, 01 Mar 2026 09:30:00 GMT\r\nContent-Range: bytes {first}-{last}/{length}\r\n"
    );
    (206, headers, CONTENT[first..=last].into())
}

fn as_namenode(request: &Request) -> String {
    let length = CONTENT.len();
    let file = |name: &str| json!({"pathSuffix": name, "type": "FILE", "length": length, "blockSize": 512});
    let number = |key: &str| request.query[key].parse::<usize>().unwrap();
    let reply: Value = match request.op() {
        "GETFILESTATUS" if request.path.ends_with("/logs") => json!({"FileStatus": {"type": "DIRECTORY", "length": 0}}),
        "GETFILESTATUS" if request.path.ends_with("/file") => {
            json!({"FileStatus": {"type": "FILE", "length": 250, "blockSize": 100}})
        }
        "GETFILESTATUS" => json!({"FileStatus": file("")}),
        "LISTSTATUS_BATCH" => {
            let (name, left) = page(request.query.get("startafter"));
            let listing = json!({"FileStatuses": {"FileStatus": [file(name)]}});
            json!({"DirectoryListing": {"partialListing": listing, "remainingEntries": left}})
        }
        "OPEN" => return CONTENT[number("offset")..][..number("length")].into(),
        _ => {
            let block = json!({"offset": 0, "length": length, "hosts": ["dn1", "dn2"], "cachedHosts": ["dn2"]});
            json!({"BlockLocations": {"BlockLocation": [block]}})
        }
    };
    reply.to_string()
}
