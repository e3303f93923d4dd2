#![no_main]

fuzz::target!(aof);
