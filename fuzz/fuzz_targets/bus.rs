#![no_main]

fuzz::target!(bus);
