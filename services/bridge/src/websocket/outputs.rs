//! The ticks' outputs, on their way from the kernel's thread to the endpoint.

use crate::endpoint::Output;

/// How many bytes of frames may wait. Past it, frames are dropped, and the endpoint closes every client.
const MAX_WAITING_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct OutputQueue {
    outputs: Vec<Output>,
    bytes: usize,
}

impl OutputQueue {
    pub(super) fn push(&mut self, mut output: Output) {
        if self.bytes > MAX_WAITING_BYTES {
            output.drop_frames();
        }
        self.bytes += output.frame_bytes();
        self.outputs.push(output);
    }

    pub(super) fn take(&mut self) -> Vec<Output> {
        self.bytes = 0;
        std::mem::take(&mut self.outputs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::endpoint::Frame;

    #[test]
    fn frames_are_dropped_and_marked_once_too_many_wait() {
        let frame = Frame { count: 1, bytes: vec![0; 1 << 20].into(), is_retained: false };
        let mut queue = OutputQueue::default();
        for _ in 0..258 {
            queue.push(Output { broadcast: [Some(frame.clone()), None], ..Output::default() });
        }
        let outputs = queue.take();
        assert!(outputs[256].has_broadcast() && !outputs[256].has_lost_frames);
        assert!(!outputs[257].has_broadcast() && outputs[257].has_lost_frames);
    }
}
