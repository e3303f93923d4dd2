#![no_main]

fuzz::target!(acl);
