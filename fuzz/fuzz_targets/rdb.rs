#![no_main]

fuzz::target!(rdb);
