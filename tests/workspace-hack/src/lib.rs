//! An empty crate, whose manifest asks for every feature of syn that one of our builds needs.
//!
//! Every derive macro depends on syn. So a build that selects other packages, and with them one
//! feature of syn more or less, would compile all those macros again, and all that uses them.
//! `xtask` selects this package in each build to prevent that.
