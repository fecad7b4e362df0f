package reader

// A Point is in CSS pixels.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// A projection maps one plane to another as any CSS transform can, perspective included. It multiplies the column (x, y, 1).
type projection [3][3]float64

func scaling(x, y float64) projection { return projection{{x, 0, 0}, {0, y, 0}, {0, 0, 1}} }

// onto maps the unit square to the four corners in quad, which go round from the one that was at the top left.
func onto(quad []float64) projection {
	var q [8]float64
	copy(q[:], quad)
	a, b, c, d := Point{q[0], q[1]}, Point{q[2], q[3]}, Point{q[4], q[5]}, Point{q[6], q[7]}
	cross := func(u, v Point) float64 { return u.X*v.Y - u.Y*v.X }
	right, bottom, skew := Point{b.X - c.X, b.Y - c.Y}, Point{d.X - c.X, d.Y - c.Y}, Point{a.X - b.X + c.X - d.X, a.Y - b.Y + c.Y - d.Y}
	var g, h float64
	if area := cross(right, bottom); area != 0 {
		g, h = cross(skew, bottom)/area, cross(right, skew)/area
	}
	return projection{{b.X*(1+g) - a.X, d.X*(1+h) - a.X, a.X}, {b.Y*(1+g) - a.Y, d.Y*(1+h) - a.Y, a.Y}, {g, h, 1}}
}

func (m projection) then(next projection) (both projection) {
	for i := range 3 {
		for j := range 3 {
			both[i][j] = next[i][0]*m[0][j] + next[i][1]*m[1][j] + next[i][2]*m[2][j]
		}
	}
	return both
}

// inverse is the adjugate, since a common factor makes no difference.
func (m projection) inverse() (back projection) {
	for i := range 3 {
		for j := range 3 {
			back[j][i] = m[(i+1)%3][(j+1)%3]*m[(i+2)%3][(j+2)%3] - m[(i+1)%3][(j+2)%3]*m[(i+2)%3][(j+1)%3]
		}
	}
	return back
}

// apply gives a point outside every viewport if the plane has been flattened to a line.
func (m projection) apply(p Point) Point {
	row := func(i int) float64 { return m[i][0]*p.X + m[i][1]*p.Y + m[i][2] }
	if row(2) == 0 {
		return Point{-1, -1}
	}
	return Point{row(0) / row(2), row(1) / row(2)}
}
