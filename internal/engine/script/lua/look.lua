-- The question of an election's observers.
--
-- Takes  what common.lua and state.lua give
-- Gives  add_look, which adds it to the operations of operations.lua

local function add_look(operations)
  -- Returns {the key's value, milliseconds left}, and changes nothing. A key that
  -- is free, or another library's, gives {'', 0}.
  function operations.look(key)
    local value = read_key(key)
    if not value or sub(value, 1, 4) ~= 'rf1 ' then
      return { '', 0 }
    end
    return { value, call('PTTL', key) }
  end
end

