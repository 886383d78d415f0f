use super::wav::{Sound, tone};
use super::*;
use crate::tensor::mutations;

const ROOM: u64 = 1 << 22;

#[test]
fn the_grey_files_decode_to_grey() {
    for (height, width) in [(1, 1), (8, 24), (33, 17)] {
        for file in [grey_jpeg(height, width), grey_png(height, width, 3).unwrap()] {
            let picture = decode_image(&file, Wanted::still(None, ROOM)).unwrap();
            assert_eq!(picture.dims, [1, height.into(), width.into(), 3]);
            assert!(picture.samples.iter().all(|&sample| sample == 128));
        }
    }
}

#[test]
fn a_huge_declared_size_is_refused_before_any_memory_is_taken() {
    let mut jpeg = grey_jpeg(8, 8);
    let frame = jpeg.windows(2).position(|pair| pair == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xf0);
    let mut png = Vec::new();
    drop(::png::Encoder::new(&mut png, 1 << 30, 1 << 30).write_header());
    let gif = b"GIF89a\xff\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02".to_vec();
    let bmp = [&b"BM"[..], &[0; 16], &[0xff, 0xff, 0xff, 0x7f].repeat(2), &[1, 0, 24, 0, 0, 0]].concat();
    for file in [jpeg, png, gif, bmp] {
        let refuse = || {
            let refusal = decode_image(&file, Wanted::still(None, 1 << 32)).unwrap_err();
            assert!(matches!(refusal, MediaError::TooLarge(_)), "{refusal}");
        };
        assert!(allocation_counter::measure(refuse).bytes_max < 1 << 20);
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for file in [grey_jpeg(200, 200), grey_png(9, 9, 1).unwrap()] {
        let refusal = decode_image(&file[..file.len() / 2], Wanted::still(None, ROOM));
        assert!(matches!(refusal, Err(MediaError::Damaged(..))));
    }
    assert_eq!(Sound::read(&tone(9, 8000)).unwrap().length(), 9);
    assert_eq!(Sound::read(&tone(9, 8000)[..50]).unwrap_err(), damaged(FileType::Wav, "it is cut short"));
}

#[test]
fn damaged_files_never_panic() {
    for file in [grey_jpeg(9, 20), grey_png(3, 2, 4).unwrap(), tone(4, 8000)] {
        for bytes in mutations(&file, 500) {
            if let Ok(picture) = decode_image(&bytes, Wanted::still(Some(3), ROOM)) {
                assert_eq!(picture.samples.len(), picture.dims.iter().product::<usize>());
            }
            if let Ok(sound) = Sound::read(&bytes) {
                assert!(sound.sample(sound.length().saturating_sub(1), 5).abs() <= 1.0);
            }
        }
    }
}
