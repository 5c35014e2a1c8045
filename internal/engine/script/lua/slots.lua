-- Finds the free slots of a limited lock, for batch.lua. A slot is called
-- free only after its key and its entry were read.
--
--   name .. TAKEN   string: a character for each slot, '1' if a search may skip it
--
-- A search notes the slots that it finds taken, so that the next need not read
-- them. It notes only our own holders, whose release takes the note back, and the notes
-- end with the first of those leases. They also end after TRUST, which makes up
-- for a key that went in any other way.
--
-- Takes  what common.lua and server.lua give, and the ledger as an argument
-- Gives  open_slots

local function open_slots(ledger)
  local SLOT, TAKEN = '__redfence__slot', '__redfence__taken'
  local TRUST = 1000 -- milliseconds
  local FEW = 16 -- so many slots are read as fast as their notes
  local slots = {}

  -- The key of the name that a slot's key belongs to, and the slot.
  function slots.parse(key)
    local from, to = find(key, SLOT, 1, true)
    if not from then
      return key, 0
    end
    return sub(key, 1, from - 1), tonumber(sub(key, to + 1))
  end

  -- Adds taken, a list of slots, to the notes, which then last for life at most.
  local function note(base, notes, taken, life)
    local parts, from = {}, 1
    table.sort(taken)
    for i, slot in ipairs(taken) do
      parts[i], from = sub(notes, from, slot), slot + 2
    end
    parts[#parts + 1] = sub(notes, from)
    local left = call('PTTL', base .. TAKEN)
    life = left >= 0 and math.min(left, life) or life
    if life > 0 then
      -- A master that is full refuses this, and the next search then reads the slots again.
      pcall_redis('SET', base .. TAKEN, table.concat(parts, '1'), 'PX', digits(life))
    end
  end

  -- Up to wanted free slots from least to limit - 1, other than the keys of the
  -- table skip. The search begins at start, and wraps round.
  function slots.free(base, least, limit, start, wanted, skip)
    local notes = limit > FEW and call('GET', base .. TAKEN) or ''
    notes = notes .. string.rep('0', limit - #notes)
    local free, taken, life = {}, {}, TRUST
    start = math.max(start, least)
    for _, range in ipairs({ { start, limit }, { least, math.min(start, limit) } }) do
      local at = find(notes, '0', range[1] + 1, true)
      while at and at <= range[2] and #free < wanted do
        local slot = at - 1
        local key = not skip[slot] and (slot == 0 and base or base .. SLOT .. slot)
        local ends = key and ledger.end_of(key)
        if ends and limit > FEW and slot > 0 then
          taken[#taken + 1] = slot
          life = math.min(life, ends - ledger.millis)
        elseif key and not ends and call('EXISTS', key) == 0 then
          free[#free + 1] = slot
        end
        at = find(notes, '0', at + 1, true)
      end
    end
    if taken[1] then
      note(base, notes, taken, life)
    end
    return free
  end

  -- Takes back the note on a slot.
  function slots.freed(base, slot)
    local notes = call('GET', base .. TAKEN)
    if notes and sub(notes, slot + 1, slot + 1) == '1' then
      pcall_redis('SET', base .. TAKEN, sub(notes, 1, slot) .. '0' .. sub(notes, slot + 2), 'KEEPTTL')
    end
  end

  return slots
end
