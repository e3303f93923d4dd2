#![no_main]

fuzz::target!(lua);
