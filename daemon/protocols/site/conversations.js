// Conversations are kept in the browser's local storage, and never on the daemon. Each has an entry
// of its own, so that two tabs do not overwrite each other's.

const PREFIX = "coild.conversation.";

export function newConversation(model, system) {
  return { id: `${Date.now()}-${Math.random().toString(36).slice(2)}`, model, system, messages: [] };
}

function parse(text) {
  try {
    const conversation = JSON.parse(text);
    const isWhole = conversation.messages.every(({ content }) => typeof content === "string");
    return isWhole && conversation.messages.length ? [conversation] : [];
  } catch {
    return [];
  }
}

/** The latest first. There are none if the browser forbids storage. */
export function savedConversations() {
  try {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .flatMap((key) => parse(localStorage.getItem(key)))
      .sort((a, b) => b.changed - a.changed);
  } catch {
    return [];
  }
}

export function saveConversation(conversation) {
  conversation.changed = Date.now();
  try {
    localStorage.setItem(PREFIX + conversation.id, JSON.stringify(conversation));
  } catch {
    throw new Error("The browser did not keep this conversation. Delete older ones to make room.");
  }
}

export function deleteConversation(conversation) {
  if (conversation.changed) localStorage.removeItem(PREFIX + conversation.id);
}
