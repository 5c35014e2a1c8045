-- Shares the free slots of a limited lock among its waiters, for queue.lua. If n
-- slots are free, the first n waiters may each take one, so all go in one round.
--
--   name .. OFFERS   hash: by waiter, the slot that it was told of, or SERVED
--
-- An offer keeps waiters from trying for the same slot. It binds none of them,
-- since masters that saw releases in different orders make different offers.
--
-- Takes  what common.lua and release.lua give, and as arguments the slots of
--        slots.lua and what queue.lua knows of its queues
-- Gives  open_offers

local function open_offers(slots, line)
  local OFFERS = '__redfence__offers'
  local SERVED = 'served' -- it has a slot here, and keeps its place in case the other masters refuse
  local CHOICE = 16 -- free slots that a refusal shows, so that rivals seldom pick the same
  local offers = {}

  -- These last for one call, and are by name. A call may have hundreds of
  -- requests about one name, which share a plan until one of them outdates it.
  local plans, changes, changed_names = {}, {}, {}

  local function limit_of(mode)
    return tonumber(sub(mode, 2))
  end

  -- The first count live waiters that have no slot yet. Also the set of slots
  -- that are kept for holders, who stand first with ticket 0 and want no other.
  local function unserved(base, mode, count)
    local found, kept, from = {}, {}, 0
    repeat
      local size = count - #found + 7
      local ids, tickets = line.page(base, mode, from, size)
      local states = ids[1] and call('HMGET', base .. OFFERS, unpack(ids))
      for i, id in ipairs(ids) do
        local left = line.left(id)
        if left <= 0 then
          line.drop(base, mode, id)
          call('HDEL', base .. OFFERS, id)
          from = from - 1
        elseif tickets[i] == 0 then
          kept[tonumber(states[i] or '') or -1] = true
        elseif states[i] ~= SERVED then
          found[#found + 1] = { id = id, ticket = tickets[i], left = left, told = tonumber(states[i] or '') }
          if #found == count then
            return found, kept
          end
        end
      end
      from = from + size
    until #ids < size
    return found, kept
  end

  -- Returns a function from a ticket to the lowest slot that its owner may take.
  -- An earlier waiter with another limit has the first right to all of its own
  -- slots, or a smaller limit would never get one. Slot 0 is the name's own key,
  -- so its exclusive waiters come first.
  local function floors(base, mode)
    local lowest, rivals = line.first(base, '') and 1 or 0, {}
    for _, other in ipairs(line.limits(base)) do
      local front = other ~= mode and unserved(base, other, 1)[1]
      if front then
        rivals[#rivals + 1] = { ticket = front.ticket, limit = limit_of(other) }
      end
    end
    return function(ticket)
      local floor = lowest
      for _, rival in ipairs(rivals) do
        if rival.ticket < ticket then
          floor = math.max(floor, rival.limit)
        end
      end
      return floor
    end
  end

  -- As many of the first waiters as slots are free, those slots in rising order,
  -- whether one is left over for a caller who is not in line, and the kept slots.
  local function match(base, mode, floor)
    local limit, wanted = limit_of(mode), CHOICE
    local waiters, kept = unserved(base, mode, 1)
    if not waiters[1] then
      return {}, {}, true, kept
    end
    local least, free = floor(waiters[1].ticket), nil
    repeat
      local found = slots.free(base, least, limit, least, wanted)
      free = {}
      for _, slot in ipairs(found) do
        if not kept[slot] then
          free[#free + 1] = slot
        end
      end
      waiters = #free <= 1 and { free[1] and waiters[1] } or unserved(base, mode, #free)
      local enough = #found < wanted or #waiters < #free
      wanted = 4 * wanted
    until enough
    return waiters, free, #waiters < #free, kept
  end

  -- Decides whose turn it is, and tells those who do not know. A waiter that asks
  -- for a slot now is offered that one if possible, and learns of it by the reply.
  local function make_plan(base, mode, asker, asked)
    local floor = floors(base, mode)
    local waiters, free, spare, kept = match(base, mode, floor)
    local plan = { floor = floor, spare = spare, kept = kept, free = free, turns = {}, owners = {}, left = line.PATIENCE }
    local change, is_free, news = changes[base] or { freed = {}, quiet = {} }, {}, {}
    for _, slot in ipairs(free) do
      is_free[slot] = true
    end

    local function offer(waiter, slot)
      if not waiter.slot and is_free[slot] and not plan.owners[slot] and slot >= floor(waiter.ticket) then
        waiter.slot, plan.owners[slot], plan.turns[waiter.id] = slot, waiter.id, waiter
      end
    end
    for _, waiter in ipairs(waiters) do
      if waiter.told and waiter.id ~= asker then
        offer(waiter, waiter.told)
      end
    end
    for _, waiter in ipairs(waiters) do
      if waiter.id == asker then
        offer(waiter, asked)
        offer(waiter, waiter.told or asked)
      end
    end
    local at = 1
    for _, waiter in ipairs(waiters) do
      while not waiter.slot and free[at] do
        offer(waiter, free[at])
        at = at + 1
      end
      if waiter.slot and (waiter.slot ~= waiter.told or change.freed[waiter.slot]) then
        change.freed[waiter.slot] = nil
        news[#news + 1] = waiter.id
        news[#news + 1] = digits(waiter.slot)
        if waiter.id ~= asker and not change.quiet[waiter.id] then
          line.tell(waiter.id, waiter.slot)
        end
      end
      plan.left = math.min(plan.left, waiter.left)
    end
    if news[1] then
      pcall_redis('HSET', base .. OFFERS, unpack(news)) -- a full master only tells them again
      call('PEXPIRE', base .. OFFERS, line.PATIENCE)
    end
    return plan
  end

  local function plan_for(base, mode, asker, asked)
    plans[base] = plans[base] or {}
    plans[base][mode] = plans[base][mode] or make_plan(base, mode, asker, asked)
    return plans[base][mode]
  end

  -- Says that a waiter is in line, and whether it is new there.
  function offers.joined(base, waiter, new)
    if new then
      plans[base] = nil
    elseif call('HGET', base .. OFFERS, waiter) == SERVED then
      offers.withdraw(base, waiter)
    end
  end

  -- Keeps a slot for its holder, who is in line to put its key back.
  function offers.keep(holder, base, slot)
    call('HSET', base .. OFFERS, holder, digits(slot))
    call('PEXPIRE', base .. OFFERS, line.PATIENCE)
    plans[base] = nil
  end

  -- Forgets what a waiter was offered or granted.
  function offers.withdraw(base, waiter)
    if call('HDEL', base .. OFFERS, waiter) == 1 then
      plans[base] = nil
    end
  end

  -- Says that a waiter has gone, or the holder released has freed a slot. A waiter
  -- is not told of a slot that its own attempt freed, or it would never rest while
  -- that slot is free on a minority.
  function offers.changed(base, slot, released)
    if not changes[base] then
      changes[base], changed_names[#changed_names + 1] = { freed = {}, quiet = {} }, base
    end
    plans[base] = nil
    local waiter = string.match(released, '^rf1 ([^ ]*)%.[^ .]*%+~')
    if waiter then
      changes[base].quiet[waiter] = true
      offers.withdraw(base, waiter)
    end
    if released ~= '' then
      changes[base].freed[slot] = true
    end
  end

  -- Tells those whose turn has come by the changes so far.
  function offers.flush()
    for _, base in ipairs(changed_names) do
      for _, mode in ipairs(line.limits(base)) do
        plan_for(base, mode)
      end
    end
    changes, changed_names = {}, {}
  end

  -- If others have the right to slot, the milliseconds until that may have changed.
  function offers.ahead(base, slot, mode, waiter, ticket)
    if not anyone_waits then
      return nil
    end
    local plan = plan_for(base, mode, waiter, slot)
    local in_turn = plan.turns[waiter] or (plan.spare and not plan.owners[slot])
    if not in_turn or plan.kept[slot] or slot < plan.floor(tonumber(ticket) or math.huge) then
      return plan.left
    end
  end

  -- Says that a caller was granted slot. Until it leaves, it is in nobody's way.
  function offers.granted(base, slot, mode, waiter)
    local plan = plans[base] and plans[base][mode]
    if waiter ~= '' then
      call('HSET', base .. OFFERS, waiter, SERVED)
      call('PEXPIRE', base .. OFFERS, line.PATIENCE)
    end
    if plan and plan.owners[slot] ~= waiter and plan.free[1] then
      offers.changed(base, slot, '')
    end
  end

  -- What a caller who was refused slot may try next, as a character for each slot:
  -- '0' to try, '-' if it is free but offered to another, else '1'. It is '' if
  -- all free slots go to others.
  function offers.choices(base, slot, mode, waiter, ticket)
    local limit = limit_of(mode)
    local plan = anyone_waits and plan_for(base, mode, waiter, slot) or { spare = true, kept = {}, free = {}, turns = {}, owners = {} }
    local least = plan.floor and plan.floor(tonumber(ticket) or math.huge) or 0
    local free = plan.free
    if not plan.turns[waiter] then
      if waiter ~= '' then
        call('HDEL', base .. OFFERS, waiter) -- so that its next offer is news
      end
      if not plan.spare then
        return ''
      end
      free = slots.free(base, least, limit, slot, #free + CHOICE)
      table.sort(free)
    end
    local parts, from = {}, 0
    for _, choice in ipairs(free) do
      if choice >= least and not plan.kept[choice] then
        local mark = (plan.owners[choice] or waiter) == waiter and '0' or '-'
        parts[#parts + 1], from = string.rep('1', choice - from) .. mark, choice + 1
      end
    end
    return table.concat(parts) .. string.rep('1', limit - from)
  end

  return offers
end
