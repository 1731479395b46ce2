//! The file itself: who can read it, its cap, and what is said of a bad one.

use playkernel::replay::ReplayError;

use super::*;

fn size(path: &std::path::Path) -> usize {
    path.metadata().unwrap().len() as usize
}

/// Plays three ticks, and gives the size that the file had once two of them were in it.
fn two_blocks() -> (Recording, usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.recording");
    let mut live = console(echo).record(&path).boot().unwrap();
    tick(&mut live, &["one"]);
    tick(&mut live, &[]);
    while console(echo).replay(&path).map_or(0, |mut replay| replay.finish().unwrap().ticks) < 2 {
        std::thread::sleep(ms(20));
    }
    let first_part = size(&path);
    tick(&mut live, &["two"]);
    drop(live);
    (Recording { path, _folder: folder }, first_part)
}

#[test]
fn a_recording_is_readable_up_to_a_kill_at_any_byte() {
    let (recording, first_part) = two_blocks();
    let whole = std::fs::read(&recording.path).unwrap();
    for length in first_part..whole.len() {
        std::fs::write(&recording.path, &whole[..length]).unwrap();
        let summary = recording.replay(console(echo));
        assert!(summary.ticks >= 2 && summary.astray.is_none(), "{summary}");
        assert!(summary.to_string().contains("ends before the shutdown: the server was killed"), "{summary}");
    }
}

#[test]
fn a_changed_byte_anywhere_is_an_error_that_says_so_and_never_another_game() {
    let recording = Recording::of_lines(console(echo), &["one", "two"]);
    let intact = recording.replay_exactly(console(echo));
    let whole = std::fs::read(&recording.path).unwrap();
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        std::fs::write(&recording.path, damaged).unwrap();
        match console(echo).replay(&recording.path).and_then(|mut replay| replay.finish()) {
            // The last byte of a deflate stream has bits that mean nothing.
            Ok(summary) => assert_eq!(summary, intact),
            Err(ReplayError::Damaged { .. } | ReplayError::NotARecording(_) | ReplayError::OtherFormat { .. }) => {}
            Err(other) => panic!("byte {at}: {other}"),
        }
    }
}

#[test]
fn a_sound_block_whose_header_asks_for_billions_of_keys_is_refused() {
    let recording = Recording::of_lines(console(echo), &[]);
    let file = std::fs::read(&recording.path).unwrap();
    let (start, block) = file.split_at(b"playkernel recording\n".len() + 1);
    let mut records = miniz_oxide::inflate::decompress_to_vec_zlib(&block[8..]).unwrap();
    let honest = b"\xa7Console\xa6owners\x12";
    let at = records.windows(honest.len()).position(|window| window == honest).unwrap();
    records[at..][..honest.len()].copy_from_slice(b"\xa3Con\xa6owners\xce\xff\xff\xff\xff");
    let block = miniz_oxide::deflate::compress_to_vec_zlib(&records, 1);
    let length = block.len() as u32;
    std::fs::write(&recording.path, [start, &length.to_le_bytes(), &(!length).to_le_bytes(), &block].concat()).unwrap();

    let error = console(echo).replay(&recording.path).unwrap_err();
    assert!(error.to_string().contains("counts more services than it names"), "{error}");
}

#[test]
fn a_recording_stops_at_its_cap_and_says_so_while_play_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capped");
    let settings = Settings::from_text("test.ron", "(kernel: (max_recording_bytes: 4000))");
    let builder = console(echo).settings(settings).environment([("PLAYKERNEL_KERNEL_RECORD", path.to_str().unwrap())]);
    let mut live = builder.boot().unwrap();
    while console(echo).replay(&path).is_err() {
        std::thread::sleep(ms(20));
    }
    let mut dice = playkernel::Dice::new(1);
    while live.monitor().turned_away("recording") == Some(0) {
        tick(&mut live, &[&dice.range(0..u64::MAX).to_string()]);
    }
    tick(&mut live, &["after the cap"]);
    live.shutdown().unwrap();

    assert!(size(&path) <= 4000);
    let summary = console(echo).replay(&path).unwrap().finish().unwrap();
    assert_eq!((summary.astray, summary.cut_short.as_deref()), (None, Some("it reached `max_recording_bytes`")));
}

#[test]
fn an_earlier_recording_is_kept_and_any_other_file_is_left_alone() {
    let recording = Recording::of_lines(console(echo), &["one"]);
    drop(console(echo).record(&recording.path).boot().unwrap());
    assert_eq!(recording.replay_exactly(console(echo)).ticks, 0);
    let earlier = console(echo).replay(recording.path.with_added_extension("1")).unwrap().finish().unwrap();
    assert_eq!(earlier.ticks, 1);

    std::fs::write(&recording.path, "(kernel: ())").unwrap();
    let error = console(echo).record(&recording.path).boot().unwrap_err();
    assert!(error.to_string().contains("is there already, and is not a recording"), "{error}");
    assert_eq!(std::fs::read_to_string(&recording.path).unwrap(), "(kernel: ())");
    assert!(matches!(console(echo).replay(&recording.path), Err(ReplayError::NotARecording(_))));
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_recording() {
    use std::os::unix::fs::PermissionsExt;

    let recording = Recording::of_lines(console(echo), &[]);
    assert_eq!(recording.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_replay_takes_the_kernels_settings_from_the_recording_and_needs_its_services() {
    let fill: OnLine = |cx, player| {
        cx.start_session(player)?;
        Ok(())
    };
    let settings = Settings::from_text("test.ron", "(kernel: (max_sessions: 1))");
    let recording = Recording::of_lines(console(fill).settings(settings), &["red", "blue"]);
    assert_eq!(recording.replay_exactly(console(fill)).faults, 1);

    let error = Kernel::builder().replay(&recording.path).unwrap_err();
    assert!(error.to_string().ends_with("had Console; add the same services to replay it"), "{error}");
}
