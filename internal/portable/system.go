package portable

import "sync"

// BootID tells one start of the machine from the next. It is empty where the system cannot.
var BootID = sync.OnceValue(readBootID)
