#![no_main]

fuzz::target!(restore);
