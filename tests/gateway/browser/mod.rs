//! The dashboard in Chromium. Each page that is seen is checked by axe-core, light and dark. With
//! `SCREENSHOTS` set to a folder, it is also saved there, at desktop and phone width.

mod administering;
mod driver;
mod hostile;
mod inbox;
mod mailing;
mod reference;
mod reviewing;
mod signing_in;

use self::driver::Browser;
