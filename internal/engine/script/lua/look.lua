-- The question of an election's observers.
--
-- Takes  the operations and the ledger as arguments
-- Gives  add_look, which adds it to the operations of operations.lua

local function add_look(operations, ledger)
  -- Returns {the key's value, milliseconds left}, and changes nothing. A key that
  -- is free, or another library's, gives {'', 0}.
  function operations.look(key)
    local lock = ledger.read(key)
    if lock.foreign or not lock.holder then
      return { '', 0 }
    end
    return { lock.holder, ledger.left(lock) }
  end
end

