//! A device that forwards each call to a server.

pub(crate) mod connection;
mod segments;
mod traffic;

use std::cell::RefCell;
use std::ops::Range;
use std::time::Duration;

use xrun_engine::device::{
    Action, Address, Buffer, Command, Device, KernelId, Recording, Result, Stream,
};
use xrun_engine::kernel::{Kernel, Recurrence};
use xrun_link::{Config, Switches};

use crate::message::{Answer, Call, PIECE_BYTES, Query, arguments};
use connection::Connection;
use segments::segments;
pub use traffic::{Meter, Traffic};

/// The most launches that are encoded before any of them is sent.
const BURST: usize = 128;

/// A server's device. A call that does not wait reports its error through the next one that does.
pub struct Remote {
    connection: RefCell<Connection>,
    switches: Switches,
    route: String,
    /// The answers so far that cannot change.
    known: RefCell<Vec<(Query, Answer)>>,
    /// How many handles of each kind have been asked for.
    handles: [usize; 3],
}

#[derive(Clone, Copy)]
enum Resource {
    Buffer,
    Kernel,
    Recording,
}

impl Remote {
    /// Connects to a server, which opens a device for this client alone.
    pub fn connect(config: &Config) -> Result<Remote> {
        let (connection, facts) = Connection::open(config)?;
        let link = config.emulation.map(|link| format!(" with an emulated {link}"));
        let known = vec![
            (Query::Name, Answer::Name(facts.name)),
            (Query::OverlapsStreams, Answer::Flag(facts.overlaps_streams)),
        ];
        Ok(Remote {
            connection: connection.into(),
            switches: config.switches,
            route: format!("over {}{}", config.endpoint.transport, link.unwrap_or_default()),
            known: known.into(),
            handles: [0; 3],
        })
    }

    /// What counts this client's calls, round trips and bytes.
    pub fn meter(&self) -> Meter {
        self.connection.borrow().meter.clone()
    }

    /// Makes a call that has no result.
    fn tell(&mut self, call: Call, body: &[u8]) -> Result<()> {
        self.connection.get_mut().call(call, body, !self.switches.async_api).map(drop)
    }

    /// Makes a call that creates `count` resources, and gives the first one's handle.
    fn create(&mut self, call: Call, kind: Resource, count: usize) -> Result<usize> {
        let (connection, waits) = (self.connection.get_mut(), !self.switches.shadow_desc);
        connection.queue(call, &[], waits)?;
        let first = self.handles[kind as usize];
        self.handles[kind as usize] += count;
        connection.flush()?;
        if waits && connection.reply()?.0 != Answer::Number(first) {
            return Err(connection.bad_reply());
        }
        Ok(first)
    }

    /// There is no answer only if the server is lost, which the next call that can fail will say.
    fn ask(&self, query: Query) -> Option<Answer> {
        let mut known = self.known.borrow_mut();
        let remembered = known.iter().find(|(asked, _)| *asked == query);
        if self.switches.local
            && let Some((_, answer)) = remembered
        {
            return Some(answer.clone());
        }
        let answer = self.connection.borrow_mut().call(Call::Ask(query), &[], true).ok()??;
        let is_settled = match query {
            Query::Workspace(kernel) => kernel.0 < self.handles[Resource::Kernel as usize],
            query => query != Query::PeakMemory,
        };
        if self.switches.local && is_settled {
            known.push((query, answer.clone()));
        }
        Some(answer)
    }

    fn ask_size(&self, query: Query) -> usize {
        if let Some(Answer::Number(bytes)) = self.ask(query) { bytes } else { 0 }
    }
}

impl Device for Remote {
    fn name(&self) -> String {
        match self.ask(Query::Name) {
            Some(Answer::Name(name)) => format!("{name} {}", self.route),
            _ => format!("a lost device {}", self.route),
        }
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.create(Call::Allocate(bytes), Resource::Buffer, 1).map(Buffer)
    }

    fn free(&mut self, buffer: Buffer) -> Result<()> {
        self.tell(Call::Free(buffer), &[])
    }

    fn write(&mut self, mut to: Address, mut bytes: &[u8]) -> Result<()> {
        while bytes.len() > PIECE_BYTES {
            let piece;
            (piece, bytes) = bytes.split_at(PIECE_BYTES);
            self.connection.get_mut().queue_part(Call::Write(to), piece, false)?;
            to.offset = to.offset.saturating_add(PIECE_BYTES);
        }
        self.tell(Call::Write(to), bytes)
    }

    fn fill(&mut self, to: Address, count: usize, value: f32) -> Result<()> {
        self.tell(Call::Fill { to, count, value }, &[])
    }

    fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        let (connection, length) = (self.connection.get_mut(), bytes.len());
        connection.queue(Call::Read { from, length }, &[], true)?;
        connection.flush()?;
        for start in (0..length.max(1)).step_by(PIECE_BYTES) {
            let piece = &mut bytes[start..length.min(start + PIECE_BYTES)];
            match connection.reply()? {
                (Answer::Piece, body) if body.len() == piece.len() => piece.copy_from_slice(body),
                _ => return Err(connection.bad_reply()),
            }
        }
        Ok(())
    }

    fn prepare_kernels(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        let first = self.create(Call::prepare(kernels)?, Resource::Kernel, kernels.len())?;
        Ok((first..first + kernels.len()).map(KernelId).collect())
    }

    fn workspace(&self, kernel: KernelId) -> usize {
        self.ask_size(Query::Workspace(kernel))
    }

    fn runs_whole(&self, recurrence: Recurrence) -> bool {
        self.ask(Query::RunsWhole(recurrence)) == Some(Answer::Flag(true))
    }

    fn overlaps_streams(&self) -> bool {
        self.ask(Query::OverlapsStreams) == Some(Answer::Flag(true))
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        let (connection, waits) = (self.connection.get_mut(), !self.switches.async_api);
        let mut addresses = Vec::new();
        for (count, segment) in (1_usize..).zip(segments(commands)) {
            let (call, body) = match segment {
                [Command { stream: Stream::MAIN, action: Action::Launch(launch) }] => {
                    arguments::encode(&launch.arguments, &mut addresses);
                    (Call::Launch(launch.kernel), &addresses[..])
                }
                _ => (Call::Submit(segment.into()), &[][..]),
            };
            if waits {
                connection.call(call, body, true)?;
                continue;
            }
            connection.queue(call, body, false)?;
            // The first launch leaves at once. Encoding is far quicker than launching, so the device
            // is still busy with one burst when the next, twice as long, arrives.
            if count.is_power_of_two() || count % BURST == 0 {
                connection.flush()?;
            }
        }
        connection.flush()
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        self.create(Call::Capture(commands.into()), Resource::Recording, 1).map(Recording)
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        self.tell(Call::Replay(recording), &[])
    }

    fn trace(&mut self, commands: &[Command]) -> Result<Vec<Range<Duration>>> {
        let launches = commands.iter().filter_map(Command::launch).count();
        let connection = self.connection.get_mut();
        match connection.call(Call::Trace(commands.into()), &[], true)? {
            Some(Answer::Spans(spans)) if spans.len() == launches => Ok(spans),
            _ => Err(connection.bad_reply()),
        }
    }

    fn synchronize(&mut self) -> Result<()> {
        self.connection.get_mut().call(Call::Synchronize, &[], true).map(drop)
    }

    fn free_memory(&mut self) -> Result<usize> {
        let connection = self.connection.get_mut();
        match connection.call(Call::FreeMemory, &[], true)? {
            Some(Answer::Number(bytes)) => Ok(bytes),
            _ => Err(connection.bad_reply()),
        }
    }

    fn peak_memory(&self) -> usize {
        self.ask_size(Query::PeakMemory)
    }
}
