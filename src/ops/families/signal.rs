//! Audio and Fourier transforms.

use super::prelude::*;

pub static ROWS: &[Row] = &[
    like("FFT IFFT", "[A,n] -> [A,n]"),
    like("FFT2D IFFT2D", "[A,m,n] -> [A,m,n]"),
    like("FFT3D IFFT3D", "[A,l,m,n] -> [A,l,m,n]"),
    op("RFFT IRFFT", |site| real_transform(site, 1)),
    op("RFFT2D IRFFT2D", |site| real_transform(site, 2)),
    op("RFFT3D IRFFT3D", |site| real_transform(site, 3)),
    each("DecodeWav", |site| {
        site.ranked::<0>(0)?;
        let desired = |name| site.attrs.int(name).map(|count| Some(count).filter(|&count| count >= 0));
        site.set_from(
            0,
            [shape([desired("desired_samples")?, desired("desired_channels")?]), Shape::scalar()],
        );
        Ok(())
    }),
    like("EncodeWav", "[?,?] [] -> []"),
    op("AudioSpectrogram", |site| {
        let ([samples, channels], window, stride) =
            (site.ranked(0)?, site.attrs.int("window_size")?, site.attrs.int("stride")?);
        require!((2..1 << 31).contains(&window) && stride > 0, "window_size and stride must be positive");
        let frames =
            samples.map(|samples| if samples < window { 0 } else { 1 + (samples - window) / stride });
        Ok(shape([channels, frames, Some((window as u64).next_power_of_two() as i64 / 2 + 1)]))
    }),
    like("Mfcc", "[c,t,?] [] -> [c,t,@dct_coefficient_count]"),
];

fn real_transform(site: &Site, rank: usize) -> Res<Shape> {
    dims::at_least(site.shape(0), rank)?;
    dims::exactly(site.ranked::<1>(1)?[0], rank as i64)?;
    let mut out = site.dims(0)?.to_vec();
    out.truncate(out.len() - rank);
    out.extend((0..rank).map(|axis| site.element(1, axis)));
    if let Some(Some(last @ 1..)) = out.last_mut().filter(|_| site.op.starts_with('R')) {
        *last = *last / 2 + 1;
    }
    Ok(shape(out))
}
