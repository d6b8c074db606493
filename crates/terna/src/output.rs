//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Makes `contents` the contents of the file at `path`. If that fails, the file is as it was.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("answer.txt");
/// terna::write_whole(&path, b"42")?;
/// assert_eq!(std::fs::read(path)?, b"42");
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A device or a pipe has no old contents to keep, and must not be replaced.
        return fs::write(path, contents);
    }
    let path = if old.is_some() { &fs::canonicalize(path)? } else { path };
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut new = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    new.write_all(contents)?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.persist(path).map(drop).map_err(|failure| failure.error)
}
