-- Makes the call that each of ARGV describes, and replies with the last results. `names` is given.
--
-- A call is a byte that picks the function, and then arguments, each after a byte 31. An argument is
-- a letter for its kind and then text: `n` a number, `c` a constant, `r` an earlier result, `t` a list
-- of those, `m` a map of those, and anything else a string.

local function nested(depth)
  local value = {}
  for _ = 1, depth do value = {value} end
  return value
end

local constants = {
  function() return nil end,
  function() return true end,
  function() return false end,
  function() return 0 / 0 end,
  function() return -1 / 0 end,
  function() return 2 ^ 63 end,
  function() return cjson.null end,
  function() return cjson end,
  function() return type end,
  function() return coroutine.create(nested) end,
  function() return {} end,
  function() return {[1] = 1, [20] = 2} end,
  function() return {[2 ^ 31] = 1, [0.5] = 2, [true] = 3} end,
  function() return {ok = 'a\r\nb'} end,
  function() return {err = 'a\r\nb'} end,
  function() return {double = 0.1} end,
  function() return {big_number = '1\r\n'} end,
  function() return {verbatim_string = {format = 'x', string = 'text'}} end,
  function() return {map = {a = 1}} end,
  function() return {set = {a = true}} end,
  function() return {__index = error, __len = error, __tostring = error, __is_cjson_array = true} end,
  function() return nested(20) end,
  function() return nested(300) end,
  function() local loop = {} loop[1] = loop return loop end,
  function() return ('x'):rep(300) end,
}
local keys = {'ok', 'err', 'double', 'big_number', 'verbatim_string', 'format', 'string', 'map', 'set'}

local results = {}

local function earlier(byte)
  return results[#results - (byte or 0) % math.max(#results, 1)]
end

local function value(kind, text)
  if kind == 'n' then
    return tonumber(text)
  elseif kind == 'c' then
    return constants[(text:byte() or 0) % #constants + 1]()
  elseif kind == 'r' then
    return earlier(text:byte())
  elseif kind ~= 't' and kind ~= 'm' then
    return text
  end
  local made = {}
  for at = 1, math.min(#text, 20) do
    local byte = text:byte(at)
    made[kind == 't' and at or keys[byte % #keys + 1]] = earlier(byte)
  end
  return made
end

local function keep(name, is_done, ...)
  for at = 1, math.min(select('#', ...), 4) do results[#results + 1] = (select(at, ...)) end
  if is_done and name == 'cmsgpack.pack' then
    -- Unpacking may fail in other ways: a function as a key, for one, is packed as nil.
    local is_read, problem = pcall(cmsgpack.unpack, ...)
    assert(is_read or not tostring(problem):find('in input'), 'FAULT: what was packed is malformed')
  end
end

for _, call in ipairs(ARGV) do
  local name = names[(call:byte() - 48) % #names + 1]
  local library, field = name:match('(.*)%.(.*)')
  local arguments, count = {}, 0
  for kind, text in call:gmatch('\31([^\31])([^\31]*)') do
    count = count + 1
    arguments[count] = value(kind, text)
    results[#results + 1] = arguments[count]
  end
  keep(name, pcall(_G[library][field], unpack(arguments, 1, count)))
end
return #ARGV % 2 == 0 and earlier(0) or {earlier(0), earlier(1), earlier(2)}
