use std::time::Duration;

use resp_proto::{Protocol, ReplyBuf};

use crate::{Digest, Functions, Host, Policy, Scripts};

/// Answers a command with its second word, taken as RESP, and stops a script after so many polls.
struct Parrot {
    polls_left: usize,
    calls: usize,
}

impl Host for Parrot {
    fn call(&mut self, words: &[&[u8]], out: &mut ReplyBuf) {
        self.calls += 1;
        match words {
            [b"resp", reply] => out.raw(reply),
            _ => out.bulk(words.join(&b' ')),
        }
    }

    fn may_continue(&mut self) -> bool {
        self.polls_left = self.polls_left.saturating_sub(1);
        self.polls_left > 0
    }
}

fn parrot() -> Parrot {
    Parrot { polls_left: usize::MAX, calls: 0 }
}

fn eval_with(scripts: &mut Scripts, host: &mut Parrot, body: &str) -> String {
    let mut out = ReplyBuf::default();
    out.set_protocol(Protocol::Resp3);
    match scripts.compile(body.as_bytes()).and_then(|script| script.run(&[], &[], host, &mut out)) {
        Ok(()) => String::from_utf8_lossy(&out.drain()).trim_end().replace("\r\n", " "),
        Err(error) => format!("-{}", String::from_utf8_lossy(&error.text))
            .replace(str::from_utf8(Digest::of(body.as_bytes()).as_ref()).unwrap(), "SHA"),
    }
}

fn eval_in(scripts: &mut Scripts, body: &str) -> String {
    eval_with(scripts, &mut parrot(), body)
}

fn eval(body: &str) -> String {
    eval_in(&mut Scripts::new(64 << 20), body)
}

#[test]
fn every_kind_of_reply_comes_back_as_it_went_in() {
    for reply in [
        ":-7",
        "$2 hi",
        "+OK",
        "-CODE text",
        "*2 :1 *1 $1 a",
        "%1 $1 k :1",
        "~1 $1 m",
        ",1.5",
        ",inf",
        "#t",
        "#f",
        "_",
        "(123",
        "=5 txt:a",
    ] {
        let resp = if reply.starts_with('-') { reply.into() } else { reply.replace(' ', "\\r\\n") };
        assert_eq!(
            eval(&format!("redis.setresp(3) return redis.pcall('resp', '{resp}\\r\\n')")),
            reply
        );
    }
    assert_eq!(eval(r"return redis.call('resp', '$-1\r\n') == false"), ":1");
    assert_eq!(eval(r"return redis.call('resp', '|1\r\n+a\r\n+b\r\n:5\r\n')"), ":5");
}

#[test]
fn numbers_become_words_and_integers_as_in_redis() {
    assert_eq!(
        eval("return redis.call(1, 0.1, 1e15, 2^63, 1e19, 1/3, -1/0)"),
        "$72 1 0.1 1000000000000000 9223372036854776000 1e+19 0.3333333333333333 -inf"
    );
    assert_eq!(eval("return {7.9, -7.9, 1e30, nil, 1}"), "*3 :7 :-7 :-9223372036854775808");
}

#[test]
fn errors_say_where_they_were_raised() {
    assert_eq!(eval("\nerror('x')"), "-ERR user_script:2: x script: SHA, on @user_script:2.");
    assert_eq!(
        eval("#!lua\nredis.call('resp', '-MY x\\r\\n')"),
        "-MY x script: SHA, on @user_script:2."
    );
    assert_eq!(eval("error({})"), "-ERR unknown error script: SHA, on @user_script:1.");
    assert_eq!(eval("return {pcall(redis.call, 'resp', '-MY x\\r\\n')}"), "*2 _ $4 MY x");
}

#[test]
fn the_globals_are_exactly_these() {
    let names = eval(
        "local all, libraries = {}, {bit = true, cjson = true, cmsgpack = true, struct = true}
        for name in pairs(_G) do all[#all + 1] = not libraries[name] and name or nil end
        for name in pairs(os) do all[#all + 1] = 'os.' .. name end
        table.sort(all) return {ok = table.concat(all, ' ')}",
    );
    assert_eq!(
        names,
        "+ARGV KEYS _G _VERSION assert collectgarbage coroutine error gcinfo \
        getmetatable ipairs load loadstring math next os os.clock pairs pcall rawequal rawget rawset redis \
        select server setmetatable string table tonumber tostring type unpack xpcall"
    );
}

#[test]
fn no_table_within_reach_can_be_changed() {
    let body = "local seen, count = {[KEYS] = true, [ARGV] = true}, 0
        local function visit(t)
            if type(t) ~= 'table' or seen[t] then return end
            seen[t], count = true, count + 1
            for _, change in ipairs{
                function() t.new = 1 end, function() t[next(t) or 1] = nil end,
                function() rawset(t, 'new', 1) end, function() setmetatable(t, {}) end,
                function() table.insert(t, 1) end, function() table.insert(t, 1, 1) end,
            } do assert(select(2, pcall(change)):find('readonly table')) end
            visit(getmetatable(t))
            visit(select(2, pairs(t)))
            for key, value in pairs(t) do visit(value) visit(rawget(t, key)) end
        end
        visit(_G) visit(getmetatable(''))
        return count >= 9";
    assert_eq!(eval(body), ":1");
}

#[test]
fn a_script_leaves_no_trace_for_the_next() {
    let observe =
        "return {#KEYS, getmetatable(ARGV) == nil, ARGV.x == nil, collectgarbage('setpause', 200),
        collectgarbage('setstepmul', 200), math.random(1e6), true}";
    let mut scripts = Scripts::new(1 << 20);
    eval_in(&mut scripts, "KEYS[1] = 1 ARGV.x = 1 setmetatable(ARGV, {}) redis.setresp(3) math.randomseed(5) math.random()
        collectgarbage('setpause', 1e4) collectgarbage('setstepmul', 1) collectgarbage('stop')");
    assert_eq!(eval_in(&mut scripts, observe), eval(observe));
    assert_eq!(eval_in(&mut scripts, "for i = 1, 1e5 do local garbage = {i} end return 1"), ":1");
}

#[test]
fn each_script_gets_its_own_arguments_whatever_the_last_did_to_them() {
    let mut scripts = Scripts::new(1 << 20);
    for change in [
        "",
        "ARGV[1] = nil",
        "ARGV[3] = 1",
        "ARGV.x = 1",
        "ARGV[2] = KEYS",
        "setmetatable(ARGV, {__index = {x = 1}})",
    ] {
        for (arguments, expected) in [([b"a", b"b"], "ab"), ([b"c", b"d"], "cd")] {
            let (body, mut out) = (
                format!(
                    "local all = table.concat(ARGV) .. (ARGV.x or '') {change} return {{ok = all}}"
                ),
                ReplyBuf::default(),
            );
            scripts
                .compile(body.as_bytes())
                .unwrap()
                .run(&[], &arguments.map(|word| &word[..]), &mut parrot(), &mut out)
                .unwrap();
            assert_eq!(out.drain(), format!("+{expected}\r\n"));
        }
    }
}

#[test]
fn tonumber_reads_integers_as_lua_does() {
    let body = "for _, text in ipairs{'0', '-0', '-12', '007', '9007199254740993', '9223372036854775807'} do
        assert(1 / tonumber(text) == 1 / (text * 1)) end return tonumber('12', 8)";
    assert_eq!(eval(body), ":10");
}

#[test]
fn random_numbers_are_redis_own() {
    let draw = "return {tostring(math.random()), math.random(100), math.random(5, 10)}";
    assert_eq!(eval(draw), "*3 $16 0.39646477363839 :85 :7");
    assert_eq!(eval(&format!("math.randomseed(10) {draw}")), "*3 $16 0.87885112309775 :80 :7");
}

#[test]
fn bytecode_is_refused() {
    for load in
        ["loadstring(code)", "load(function() local piece = code code = nil return piece end)"]
    {
        let refusal =
            eval(&format!("local code = string.dump(function() end) return select(2, {load})"));
        assert!(refusal.ends_with("unexpected symbol near 'char(27)'"), "{refusal}");
    }
}

#[test]
fn deep_nesting_is_an_error_on_a_small_stack() {
    let cases = [
        ("local a = {} a[1] = a return a", "reached lua stack limit"),
        ("local a = {} a.map = {k = a} return a", "reached lua stack limit"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() assert(pcall(f)) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("local function f() string.gsub('a', 'a', f) end f()", "stack overflow"),
        ("local function f() table.sort({1, 2}, f) end f()", "stack overflow"),
        ("local function f() assert(load(f)) end f()", "stack overflow"),
        ("local function f() f() end return select(2, xpcall(f, f))", "error in error handling"),
        ("assert(loadstring(('('):rep(1e4)))", "too many syntax levels"),
    ];
    let check = move || {
        for (body, complaint) in cases {
            assert!(eval(body).contains(complaint), "{body}");
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

/// Runs `body` beside `many(n)`, which gives `n` hundred values: more than `unpack` can.
fn eval_with_many(body: &str) -> String {
    let hundred = "1, ".repeat(100);
    eval(&format!(
        "local function more(n, ...) if n > 0 then return more(n - 1, {hundred} ...) end return ... end
        local function many(n) return more(n) end {body}"
    ))
}

#[test]
fn a_protected_call_passes_on_any_number_of_results() {
    for call in ["pcall(f)", "xpcall(f, error)"] {
        for hundreds in [1, 80, 120] {
            let body = format!(
                "local function f() return many({hundreds}) end return select('#', {call})"
            );
            assert_eq!(eval_with_many(&body), format!(":{}", hundreds * 100 + 1), "{call}");
        }
    }
    assert_eq!(eval("return {xpcall(function(...) return #{...} end, error, 1)}"), "*2 :1 :0");
    assert_eq!(eval("return {xpcall(function() error('a', 0) end, string.upper)}"), "*2 _ $1 A");
    assert!(eval("xpcall(error)").contains("bad argument #2 to 'xpcall' (value expected)"));
}

#[test]
fn no_function_is_upset_by_more_arguments_than_a_frame_should_hold() {
    let body = "local calls, nested = 0, {} for _ = 1, 40 do nested = {nested} end
        local firsts = {1, cjson.encode(nested), cmsgpack.pack(nested), ('b'):rep(50), nested,
            function() return many(82) end, coroutine.create(function() return many(82) end)}
        local function try(f, ...) for _, first in ipairs(firsts) do
            calls = calls + 1 pcall(f, first, ...) end end
        for _, library in ipairs({_G, bit, cjson, cmsgpack, coroutine, math, redis, string, struct, table}) do
            for _, f in pairs(library) do
                if type(f) == 'function' and f ~= load then try(f, many(82)) end end end
        return calls > 700";
    assert_eq!(eval_with_many(body), ":1");
}

#[test]
fn memory_is_limited_and_comes_back() {
    let mut scripts = Scripts::new(1 << 20);
    for body in [
        "local all = {} for i = 1, 1e9 do all[i] = {} end",
        "return ('x'):rep(2^21)",
        "for i = 1, 1e9 do ARGV[i] = {} end",
        "local all = {} for i = 1, 1e9 do all[i] = redis.call('echo', i) end",
        "local all, many = {}, {('x'):rep(200):byte(1, -1)}
         for i = 1, 1e9 do all[i] = coroutine.wrap(function() coroutine.yield() end) all[i](unpack(many)) end",
    ] {
        assert!(eval_in(&mut scripts, body).contains("not enough memory"), "{body}");
        assert!(scripts.usage().lua_bytes < 256 << 10);
    }
    let doubling = "local a = {} for i = 1, 60 do a = {a, a} end return a";
    assert!(eval_in(&mut scripts, doubling).contains("larger than 'lua-memory-limit'"));
}

#[test]
fn a_stopped_script_cannot_carry_on() {
    let mut scripts = Scripts::new(64 << 20);
    for attempt in [
        "spin()",
        "while true do pcall(spin) end",
        "xpcall(spin, spin)",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "pcall(coroutine.wrap(function() pcall(spin) end))",
        "load(math.random)",
        "local t = {} for i = 1, 50 do t = {t, t} end cjson.encode(t)",
        "local t = {} for i = 1, 9 do t[i] = t end cmsgpack.pack(t)",
    ] {
        let mut host = Parrot { polls_left: 5, calls: 0 };
        let body =
            format!("local function spin() while true do end end {attempt} redis.call('write')");
        let reply = eval_with(&mut scripts, &mut host, &body);
        assert!(reply.starts_with("-ERR Script killed by user"), "{attempt}: {reply}");
        assert_eq!(host.calls, 0);
        assert_eq!(eval_in(&mut scripts, "return 1"), ":1");
    }
}

#[test]
fn a_script_can_be_stopped_while_its_stack_is_full() {
    let mut scripts = Scripts::new(64 << 20);
    for results in 7990..7998 {
        let body = format!(
            "local thread = coroutine.create(function()
                while true do coroutine.yield(unpack({{}}, 1, {results})) end end)
            while true do coroutine.resume(thread) end"
        );
        let reply = eval_with(&mut scripts, &mut Parrot { polls_left: 5, calls: 0 }, &body);
        assert!(reply.starts_with("-ERR Script killed by user"), "{results}: {reply}");
    }
}

#[test]
fn the_cache_evicts_the_least_recently_used_and_never_a_loaded_script() {
    let mut scripts = Scripts::new(64 << 20);
    let body = |number: usize| format!("return {number}");
    eval_in(&mut scripts, &body(0));
    scripts.load(body(0).as_bytes()).unwrap();
    for number in 1..=502 {
        eval_in(&mut scripts, &body(number));
        eval_in(&mut scripts, &body(1));
    }
    let is_cached = |number| scripts.contains(Digest::of(body(number).as_bytes()));
    assert_eq!([0, 1, 2, 3, 4].map(is_cached), [true, true, false, false, true]);
    assert_eq!((scripts.usage().callables, scripts.take_evictions()), (501, 2));
}

#[test]
fn the_cache_is_bounded_in_bytes() {
    let mut scripts = Scripts::new(1 << 20);
    let body = |number: usize| format!("return {number} --{}", "x".repeat(30_000));
    (0..10)
        .for_each(|number| assert_eq!(eval_in(&mut scripts, &body(number)), format!(":{number}")));
    assert_eq!(scripts.usage().callables, 2);
    let loaded = (10..30).filter(|&number| scripts.load(body(number).as_bytes()).is_ok()).count();
    assert_eq!(loaded, 8);
}

fn library(name: &str, function: &str) -> String {
    format!(
        "#!lua name={name}\nredis.register_function('{function}', function() return '{name}' end)"
    )
}

#[test]
fn libraries_load_all_or_nothing() {
    let mut functions = Functions::new(64 << 20);
    let mut load = |libraries: &[(&str, &str)], policy| {
        let sources: Vec<_> =
            libraries.iter().map(|(name, function)| library(name, function)).collect();
        let error =
            functions.restore(&sources, policy, Duration::MAX).err().map(|error| error.to_string());
        let owners = ["f", "g", "h"].map(|name| {
            let mut out = ReplyBuf::default();
            functions.find(name.as_bytes()).map_or('-', |function| {
                function.run(&[], &[], &mut parrot(), &mut out).unwrap();
                out.drain()[4].into()
            })
        });
        format!("{} {}", String::from_iter(owners), error.unwrap_or_default())
    };
    assert_eq!(load(&[("a", "f"), ("b", "g")], Policy::Append), "ab- ");
    assert_eq!(load(&[("c", "h"), ("a", "f")], Policy::Append), "ab- ERR Library a already exists");
    assert_eq!(
        load(&[("a", "h"), ("c", "G")], Policy::Replace),
        "ab- ERR Function G already exists"
    );
    assert_eq!(load(&[("c", "h"), ("d", "h")], Policy::Flush), "ab- ERR Function h already exists");
    assert_eq!(load(&[("a", "g"), ("b", "f")], Policy::Replace), "ba- ");
    assert_eq!(load(&[("c", "f")], Policy::Flush), "c-- ");
}

#[test]
fn a_library_that_loads_for_too_long_is_refused() {
    let error = Functions::new(1 << 20).load(
        b"#!lua name=a\nwhile true do end",
        Policy::Append,
        Duration::ZERO,
    );
    assert_eq!(
        error.unwrap_err().to_string(),
        "ERR Error registering functions: ERR FUNCTION LOAD timeout"
    );
}

#[test]
fn a_library_may_register_very_many_functions_but_no_name_twice() {
    let load = |last: &str| {
        let source = format!(
            "#!lua name=a\nfor i = 1, 20000 do redis.register_function('f' .. i, function() end) end
            redis.register_function('{last}', function() end)"
        );
        let mut functions = Functions::new(64 << 20);
        let loaded = functions.load(source.as_bytes(), Policy::Append, Duration::MAX);
        loaded.map(|_| functions.usage().callables).map_err(|error| error.to_string())
    };
    assert_eq!(load("g"), Ok(20_001));
    assert!(load("F7").unwrap_err().ends_with("Function already exists in the library"));
}
